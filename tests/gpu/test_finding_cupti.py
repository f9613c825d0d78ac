"""Where CUPTI comes from, what gputap says when it cannot have it, and sharing it with another profiler."""

from pathlib import Path

import pytest

import hooks
from gpu_jobs import JOBS, assert_whole, why_off
from support import proc

needs_no_real_cupti = pytest.mark.skipif(
    b"libcupti.so.12" in Path("/etc/ld.so.cache").read_bytes()
    or any(Path("/usr/local/cuda").glob("**/lib64/libcupti.so.12")),
    reason="this machine has a real libcupti.so.12, which the job would find",
)


def assert_traces(job, trace, *arguments):
    recording = trace(job, *arguments)
    job.do("launch=5")
    assert_whole(recording.stop().only, 5)


def refusal(job, gputap, *arguments):
    """Why tracing stayed off. Nothing of the attempt may remain."""
    process = gputap.record("-p", job.pid, *arguments).only
    assert process["detach"]["state"] == "clean" and not hooks.hooked_slots(job.pid, "/libcuda.so")
    return why_off(process)


@pytest.mark.parametrize(
    ("runtime", "runtime_in", "cupti_in"),
    [
        ("12", "nvidia/cuda_runtime/lib", "nvidia/cuda_cupti/lib"),
        ("13", "nvidia/cu13/lib", "nvidia/cu13/lib"),
        ("13", "cuda/lib64", "cuda/extras/CUPTI/lib64"),
        ("12", "cuda/targets/x86_64-linux/lib", "cuda/extras/CUPTI/lib64"),
    ],
)
def test_cupti_is_found_beside_the_runtime(gpu_job, trace, gputap, runtime, runtime_in, cupti_in):
    job = gpu_job(runtime=runtime, runtime_in=runtime_in, cupti_in=cupti_in)
    foretold = gputap.run("doctor", "-p", job.pid).stdout.partition("through ")[2].partition(",")[0]
    assert Path(foretold).samefile(job.cuda.cupti)
    assert_traces(job, trace)
    assert any(str(job.cuda.cupti) in line for line in proc.mappings(job.pid))


@needs_no_real_cupti
def test_a_missing_cupti_is_named_and_can_be_given_without_a_restart(gpu_job, trace, gputap):
    job = gpu_job(runtime="12", cupti_in="elsewhere")
    reason = refusal(job, gputap)
    assert "no libcupti.so.12" in reason and "--cupti PATH" in reason
    assert reason in gputap.run("doctor", "-p", job.pid).stdout
    assert "/absent.so" in refusal(job, gputap, "--cupti", "/absent.so")
    assert "lacks cuptiGetVersion" in refusal(job, gputap, "--cupti", JOBS.parent / "double/nvml.so")
    assert_traces(job, trace, "--cupti", job.cuda.cupti)
    job.assert_as_before()


@pytest.mark.parametrize("version", [17, 140000])
def test_a_cupti_of_unknown_version_is_never_started(gpu_job, gputap, version):
    job = gpu_job(env={"DOUBLE_CUPTI_VERSION": version})
    assert f"version {version}" in refusal(job, gputap)
    assert job.do().subscribes == 0
    job.assert_as_before()


def test_a_cupti_that_fails_halfway_is_removed_again(gpu_job, gputap):
    job = gpu_job(env={"DOUBLE_CUPTI_REFUSES": 1})
    assert "CUPTI_ERROR_OUT_OF_MEMORY" in refusal(job, gputap)
    job.assert_as_before()


def test_a_driver_that_cannot_be_gated_is_never_traced(gpu_job, gputap):
    job = gpu_job(driver="driver-unrecognised")
    assert "does not recognise this CUDA driver" in refusal(job, gputap)
    assert job.do().subscribes == 0
    job.assert_as_before()


def test_the_probe_does_not_initialise_cuda_for_the_job(gpu_job, gputap):
    job = gpu_job("load")
    assert "not initialised it" in refusal(job, gputap)
    assert not any("/dev/nvidia" in line or "libcupti" in line for line in proc.mappings(job.pid))


def test_a_profiler_that_holds_cupti_is_named_and_keeps_its_profile(gpu_job, trace, gputap):
    job = gpu_job(f"init load-profiler={JOBS}/profiler-now.so start-profiler launch=3")
    assert "another profiler holds CUPTI" in refusal(job, gputap)
    assert job.do("launch=4 sync stop-profiler").answer == 7
    assert_traces(job, trace)
    job.assert_as_before()


@pytest.mark.parametrize("binding", ["now", "lazy"])
def test_a_profiler_that_starts_during_a_capture_is_handed_cupti(gpu_job, trace, binding):
    job = gpu_job(f"init replay=1 load-profiler={JOBS}/profiler-{binding}.so")
    recording = trace(job)
    job.do("launch=5 start-profiler launch=3")
    process = recording.stop().only
    assert_whole(process, 5)
    assert "handed CUPTI over" in process["sources"]["kernels"]["reason"]
    assert job.do("launch=4 sync stop-profiler").answer == 7
    job.assert_as_before()
