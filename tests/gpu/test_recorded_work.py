"""What a capture holds, against what the job did."""

from collections import Counter

import pytest

from gpu_jobs import GRAPH_KERNELS, assert_whole, call_counts, kernel_counts
from profile_rows import rows

SCALE = "void scale<float>(float*, int)"


@pytest.mark.parametrize("runtime", ["13", "12", "static"])
def test_every_kernel_is_recorded_with_its_shape(gpu_job, trace, runtime):
    job = gpu_job("init launch=7", runtime=runtime)
    recording = trace(job)
    job.do("launch=20000 sync")
    process = recording.stop().only
    assert_whole(process, 20000)
    (kernel,) = process["top_kernels"]
    assert (kernel["name"], kernel["count"], kernel["graph_count"]) == (SCALE, 20000, 0)
    assert (kernel["grid"], kernel["block"]) == ([128, 2, 3], [64, 4, 2])
    assert (kernel["registers"], kernel["shared_bytes"]) == (40, 512 + 4096)
    assert kernel["min_ns"] == kernel["max_ns"] == 20_000
    assert call_counts(process) == {"cuLaunchKernel": 20000, "cudaStreamSynchronize": 1}
    assert process["gpu_events_linked"] == 20000
    job.assert_as_before()


def test_each_kernel_is_linked_to_the_one_call_that_launched_it(gpu_job, trace):
    job = gpu_job()
    recording = trace(job)
    job.do("launch=3 launch-through-driver=2")
    report = recording.stop()
    calls, kernels = rows(report, "api_calls"), rows(report, "gpu_events")
    assert [call.name for call in calls] == ["cuLaunchKernel"] * 5
    assert len(kernels) == len({call.correlation_id for call in calls}) == 5
    source = report.only["sources"]["kernels"]
    for call, kernel in zip(calls, kernels):
        assert (call.correlation_id, call.tid, call.kind) == (kernel.correlation_id, job.pid, "launch")
        assert source["start_ns"] <= call.start_ns <= kernel.start_ns <= call.end_ns <= source["end_ns"]
        assert (kernel.device, kernel.stream, kernel.graph_id) == (0, 7, 0)


def test_allocations_and_copies_have_their_bytes_and_addresses(gpu_job, trace):
    job = gpu_job()
    recording = trace(job)
    address = job.do("move-memory=8000").answer
    report = recording.stop()
    calls, transfers = rows(report, "api_calls"), rows(report, "gpu_events")
    assert [(call.name, call.bytes, call.address, call.result) for call in calls] == [
        ("cudaMalloc", 160 << 30, 0, 2),
        ("cudaMalloc", 16000, address, 0),
        ("cudaMemcpy", 8000, 0, 0),
        ("cudaMemset", 4000, 0, 0),
        ("cudaMemcpyPeer", 2000, 0, 0),
        ("cudaMemcpy", 1000, 0, 0),
        ("cudaFree", 0, address, 0),
    ]
    assert [(transfer.name, transfer.kind, transfer.bytes) for transfer in transfers] == [
        ("Memcpy HtoD (Pageable -> Device)", "memcpy", 8000),
        ("Memset (Device)", "memset", 4000),
        ("Memcpy PtoP (Device -> Device)", "memcpy", 2000),
        ("Memcpy DtoH (Device -> Pageable)", "memcpy", 1000),
    ]
    assert [transfer.correlation_id for transfer in transfers] == [call.correlation_id for call in calls[2:6]]


def test_a_graph_built_before_the_attach_shows_each_kernel_of_each_replay(gpu_job, trace):
    job = gpu_job("init replay=1")
    recording = trace(job)
    job.do("replay=4")
    report = recording.stop()
    assert_whole(report.only, 4 * GRAPH_KERNELS)
    assert report.only["top_kernels"][0]["graph_count"] == 4 * GRAPH_KERNELS
    calls, kernels = rows(report, "api_calls"), rows(report, "gpu_events")
    assert [call.name for call in calls] == ["cudaGraphLaunch"] * 4
    assert Counter(kernel.correlation_id for kernel in kernels) == {
        call.correlation_id: GRAPH_KERNELS for call in calls
    }
    assert Counter((kernel.graph_id, kernel.graph_node_id) for kernel in kernels) == {
        (1, 1 << 32 | node): 4 for node in range(GRAPH_KERNELS)
    }
    job.assert_as_before()


def test_work_in_flight_at_the_stop_is_waited_for(gpu_job, trace):
    job = gpu_job()
    recording = trace(job)
    job.do("launch-lasting-ms=500")
    process = recording.stop().only
    assert_whole(process, 1)
    assert process["top_kernels"][0]["total_ns"] == 500_000_000


def test_more_threads_than_large_buffers_lose_nothing(gpu_job, trace):
    job = gpu_job()
    recording = trace(job)
    job.do("launch-from-crowd=200")
    report = recording.stop()
    assert_whole(report.only, 2000)
    assert list(Counter(call.tid for call in rows(report, "api_calls")).values()) == [10] * 200


def test_without_cuda_only_the_gpu_work_is_recorded(gpu_job, trace):
    job = gpu_job()
    trace(job).stop()
    recording = trace(job, "--without", "cuda")
    job.do("launch=10")
    process = recording.stop().only
    assert_whole(process, 10)
    assert (process["sources"]["cuda"]["state"], process["api_calls"]) == ("off", [])
    job.assert_as_before()


def test_without_kernels_only_the_calls_are_recorded(gpu_job, trace):
    job = gpu_job("init replay=1")
    recording = trace(job, "--without", "kernels")
    job.do("launch=10 replay=1")
    process = recording.stop().only
    assert call_counts(process) == {"cuLaunchKernel": 10, "cudaGraphLaunch": 1}
    assert (process["sources"]["kernels"]["state"], process["gpu_events"]["all"]) == ("off", 0)
    job.assert_as_before()


@pytest.mark.parametrize("before", ["", "load"])
def test_cuda_that_is_initialised_after_the_attach_is_traced(gpu_job, gputap, before):
    job = gpu_job(before)
    recording = gputap.begin("-p", job.pid).wait_until_recording()
    assert job.do().subscribes == 0
    job.do("init await-tracer launch=10")
    process = recording.stop().only
    assert_whole(process, 10)
    assert process["sources"]["kernels"]["reason"] == ""
    job.assert_as_before()


def test_a_command_is_recorded_from_its_first_kernel_to_its_last(cuda, gputap):
    """Its wait for the tracer stands for the time that a real context takes to start."""
    installed = cuda()
    command = [installed.program, "init", "await-tracer", "launch=100", "exit=0"]
    process = gputap.record("--", *command, duration=None, env=installed.env).only
    assert_whole(process, 100)
    assert call_counts(process) == {"cuLaunchKernel": 100}


def test_an_idle_rank_beside_a_working_one_is_listed_with_no_work(cuda, start_job, gputap):
    installed = cuda()
    script = 'exec 3<&0; RANK=0 "$0" init <&3 & sleep 600 | RANK=1 "$0" init'
    launcher = start_job("sh", "-c", script, installed.program, env=installed.env)
    launcher.wait_for_line("ready", 2)
    recording = gputap.begin("-p", launcher.pid).wait_until_recording()
    launcher.ask("await-tracer launch=30", "done")
    by_rank = {process["rank"]: process for process in recording.stop()["processes"]}
    assert_whole(by_rank[0], 30)
    assert_whole(by_rank[1], 0)
    assert {by_rank[0]["pid"], by_rank[1]["pid"]} == set(map(int, launcher.lines("ready")))


def test_hostile_kernel_names_stay_text(gpu_job, trace, gputap, tmp_path):
    plain = ["\x1b[2J\x1b]0;title\x07", "two\nlines", "'); DROP TABLE names; --", '"}]%s%n\\', "_Z"]
    odd = [b"\xff\xfe", b"", b"x" * 200_000, b"_Z1f" + b"P" * 20_000 + b"i"]
    names = tmp_path / "names"
    names.write_bytes(b"".join(name + b"\0" for name in [*map(str.encode, plain), *odd]))
    job = gpu_job()
    recording = trace(job)
    job.do(f"launch-named={names}")
    report = recording.stop()
    assert_whole(report.only, len(plain) + len(odd))
    assert set(plain) <= set(kernel_counts(report.only))
    text = gputap.run("report", report.folder).stdout
    assert "DROP TABLE" in text and not {"\x1b", "\x07"} & set(text) and "\nlines" not in text
    assert max(map(len, text.splitlines())) < 1000
