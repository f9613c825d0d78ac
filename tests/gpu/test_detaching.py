"""Letting go of a job that goes on using the GPU. The double kills it for each unsafe way to do so."""

import signal

import pytest

import hooks
from gpu_jobs import CUDA_12_4, GRAPH_KERNELS, JOBS, assert_whole, kernel_counts, what_remains
from support import proc
from support.gputap import finish

# These try the probe, which is never sanitized.
pytestmark = pytest.mark.soak


@pytest.mark.parametrize(
    ("workers", "runtime", "cycles"),
    [
        ("replayers=1", "13", 10),
        ("launchers=2 replayers=2 loaders=1", "static", 5),
        ("launchers=40", "13", 5),
        ("spawners=4", "13", 5),
        ("capturers=2 launchers=1", "12", 5),
        ("forkers=2 launchers=1", "13", 5),
    ],
)
def test_busy_threads_survive_repeated_captures_that_miss_nothing(gpu_job, trace, workers, runtime, cycles):
    job = gpu_job(f"init {workers}", runtime=runtime)
    for cycle in range(cycles):
        before = job.do("await-workers")
        recording = trace(job)
        job.do("await-workers")
        process = recording.stop().by_pid[job.pid]
        after = job.do()
        assert after.records > before.records and after.finalizes == cycle + 1
        assert_whole(process, after.records - before.records)
        assert kernel_counts(process).get("graph_node", 0) % GRAPH_KERNELS == 0
    job.assert_as_before()


@pytest.mark.parametrize("binding", ["now", "lazy"])
def test_every_hooked_pointer_gets_its_value_and_protection_back(gpu_job, trace, binding):
    job = gpu_job(f"init load-profiler={JOBS}/profiler-{binding}.so")
    libraries = ("/libcuda.so", "/profiler-")
    before = [(hooks.words(job.pid, name), hooks.protections(job.pid, name)) for name in libraries]
    for _ in range(2):
        recording = trace(job)
        hooked = [hooks.hooked_slots(job.pid, name) for name in libraries]
        recording.stop()
        job.assert_let_go()
        for name, slots, (words, protections) in zip(libraries, hooked, before):
            now = hooks.words(job.pid, name)
            assert slots and all(now[slot] == words[slot] for slot in slots)
            assert hooks.protections(job.pid, name) == protections
    assert list(proc.threads(job.pid)) == [job.pid]


def test_a_graph_capture_that_is_open_from_before_the_attach_until_after_it_survives(gpu_job, trace):
    job = gpu_job("init launchers=1 begin-capture")
    recording = trace(job)
    job.do("await-workers")
    assert recording.stop().only["detach"]["state"] == "clean"
    job.do("end-capture replay=1")
    job.assert_as_before()


def test_a_graph_capture_that_is_open_at_the_attach_is_traced_when_replayed(gpu_job, trace):
    job = gpu_job("init begin-capture")
    recording = trace(job)
    job.do("end-capture replay=2")
    assert_whole(recording.stop().only, 2 * GRAPH_KERNELS)
    job.assert_as_before()


def test_a_graph_capture_that_is_open_at_the_detach_survives(gpu_job, trace):
    job = gpu_job()
    recording = trace(job)
    job.do("launch=5 begin-capture")
    assert_whole(recording.stop().only, 5)
    job.do("end-capture replay=1")
    job.assert_as_before()


def test_an_old_cupti_is_removed_from_a_job_without_graphs(gpu_job, trace):
    job = gpu_job(runtime="12", env=CUDA_12_4)
    recording = trace(job)
    job.do("launch=5")
    assert_whole(recording.stop().only, 5)
    job.assert_as_before()


@pytest.mark.parametrize(("during", "after"), [("replay=1", ""), ("begin-capture", "end-capture")])
def test_an_old_cupti_is_only_switched_off_in_a_job_with_graphs(gpu_job, trace, during, after):
    job = gpu_job("init replay=1", runtime="12", env=CUDA_12_4)
    recording = trace(job)
    job.do(during)
    assert "CUDA 12.6 or later" in what_remains(recording.stop().only)
    assert not job.do(f"{after} replay=1").tracing
    # The graphs are remembered by a capture that sees none.
    recording = trace(job)
    job.do("launch=5")
    process = recording.stop().only
    assert process["gpu_events"]["all"] == 5 and "CUDA 12.6 or later" in what_remains(process)
    assert job.do().finalizes == 0 and not hooks.hooked_slots(job.pid, "/libcuda.so")
    job.assert_unharmed()


def test_an_old_cupti_spares_a_graph_capture_from_before_the_attach(gpu_job, trace):
    job = gpu_job("init begin-capture", runtime="12", env=CUDA_12_4)
    recording = trace(job)
    job.do("add-to-capture")
    assert "CUDA 12.6 or later" in what_remains(recording.stop().only)
    assert job.do("end-capture").finalizes == 0


def test_an_old_cupti_gets_graph_launches_one_at_a_time(gpu_job, trace):
    job = gpu_job("init replayers=4", runtime="12", env=CUDA_12_4)
    recording = trace(job)
    for _ in range(10):
        job.do("await-workers")
    assert kernel_counts(recording.stop().only)["graph_node"] > 0
    job.assert_unharmed()


def test_the_probe_removes_cupti_by_itself_when_the_recorder_is_killed(gpu_job, trace, gputap):
    job = gpu_job("init launchers=2 replayers=1")
    for cycle in range(3):
        recording = trace(job)
        job.do("await-workers")
        recording.child.signal(signal.SIGKILL)
        finish(recording.child, -signal.SIGKILL)
        job.assert_let_go()
        assert job.do().finalizes == cycle + 1 and not hooks.hooked_slots(job.pid, "/libcuda.so")
    assert gputap.report(recording.folder)["warnings"]
    before = job.do()
    recording = trace(job)
    job.do("await-workers")
    assert_whole(recording.stop().only, job.do().records - before.records)
    job.assert_as_before()


def test_a_second_gputap_is_turned_away_and_the_first_loses_nothing(gpu_job, trace, gputap):
    job = gpu_job()
    recording = trace(job)
    job.do("launch=5")
    assert "another gputap is recording" in gputap.begin("-p", job.pid).failure()
    job.do("launch=5")
    assert_whole(recording.stop().only, 10)
    job.assert_as_before()
