"""C++ jobs on a real GPU. GPUTAP_OTHER_CUPTIS names more CUPTI libraries to try, separated by colons."""

import os
import random
import signal
import time

import pytest

from support import proc
from support.waiting import wait_for

KERNELS_PER_STEP = 55
OTHER_CUPTIS = [path for path in os.environ.get("GPUTAP_OTHER_CUPTIS", "").split(":") if path]
every_cupti = pytest.mark.parametrize(
    "cupti", [(), *(("--cupti", path) for path in OTHER_CUPTIS)], ids=lambda cupti: "".join(cupti[1:])
)


def assert_works(job):
    """Its own lane, and the others if it has any."""
    job.ask("step", "ok")
    proc.assert_runs_free(job.pid)


def assert_removed_or_switched_off(process):
    assert process["detach"]["state"] == "clean" or "before CUDA 12.6" in process["detach"]["note"]


@every_cupti
def test_threads_that_wake_at_random_survive_repeated_captures(gputap, start_job, awkward, cupti):
    job = start_job(awkward, 23)
    for _ in range(10):
        process = gputap.record("-p", job.pid, *cupti, duration="20ms").only
        assert process["gpu_events"]["compute"] > 0
        assert process["gpu_events_dropped"] == 0
        assert_removed_or_switched_off(process)
        assert_works(job)


@every_cupti
def test_each_kernel_of_a_graph_is_recorded_every_time(gputap, start_job, awkward, cupti):
    job = start_job(awkward, 0)
    for steps in range(1, 5):
        recording = gputap.begin("-p", job.pid, *cupti).wait_until_recording()
        for _ in range(steps):
            job.ask("step", "ok")
        process = recording.stop().only
        (kernel,) = process["top_kernels"]
        assert (kernel["count"], kernel["graph_count"]) == (steps * KERNELS_PER_STEP, steps * 50)
        assert (kernel["grid"], kernel["block"]) == ([1, 1, 1], [32, 1, 1])
        calls = {call["kind"]: call for call in process["api_calls"]}
        assert (calls["graph_launch"]["count"], calls["graph_launch"]["gpu_events"]) == (steps, steps * 50)
        assert (calls["memcpy"]["bytes"], calls["memcpy"]["gpu_events"]) == (steps * 128, steps)


@every_cupti
@pytest.mark.parametrize("threads", [0, 1])
def test_a_graph_capture_that_is_open_at_attach_or_detach_survives(
    gputap, start_job, awkward, cupti, threads
):
    job = start_job(awkward, threads)
    job.ask("begin-capture", "ok")
    recording = gputap.begin("-p", job.pid, *cupti).wait_until_recording()
    for command in ("end-capture", "step", "begin-capture"):
        job.ask(command, "ok")
    process = recording.stop().only
    assert process["gpu_events"]["compute"] >= KERNELS_PER_STEP
    assert_removed_or_switched_off(process)
    job.ask("end-capture", "ok")
    assert_works(job)


@every_cupti
def test_a_capture_that_outlasts_the_whole_recording_survives(gputap, start_job, awkward, cupti):
    job = start_job(awkward, 0)
    job.ask("begin-capture", "ok")
    recording = gputap.begin("-p", job.pid, *cupti).wait_until_recording()
    if cupti:  # an old one has only this to know the capture by
        job.ask("add-to-capture", "ok")
    process = recording.stop().only
    assert process["sources"]["kernels"]["state"] == "on"
    assert_removed_or_switched_off(process)
    job.ask("end-capture", "ok")
    assert_works(job)


def test_a_million_kernels_are_all_recorded(gputap, start_job, awkward):
    job = start_job(awkward, 0)
    recording = gputap.begin("-p", job.pid).wait_until_recording()
    job.ask("million", "ok")
    process = recording.stop().only
    assert process["gpu_events"]["compute"] == 1_000_000 + KERNELS_PER_STEP
    assert process["gpu_events_linked"] == process["gpu_events"]["all"]


def test_the_probe_detaches_by_itself_when_the_recorder_is_killed(gputap, start_job, awkward):
    job, moments = start_job(awkward, 23), random.Random(1)
    for _ in range(20):
        recorder = gputap.begin("-p", job.pid, duration="100ms").child
        time.sleep(moments.uniform(0, 0.6))
        recorder.signal(signal.SIGKILL)
        recorder.wait()
        proc.assert_let_go(job.pid)
        assert_works(job)
    assert gputap.record("-p", job.pid).only["gpu_events"]["all"] > 0


def test_a_job_that_exits_keeps_its_status_and_its_last_kernels(gputap, start_job, awkward):
    job = start_job(awkward, 0)
    recording = gputap.begin("-p", job.pid).wait_until_recording()
    job.send("exit")
    process = recording.report().only
    assert job.wait() == 7
    assert process["gpu_events"]["compute"] == KERNELS_PER_STEP
    assert process["end_reason"] == "the process exited"


def test_a_suspended_job_detaches_once_it_is_resumed(gputap, start_job, awkward):
    job = start_job(awkward, 4)
    recording = gputap.begin("-p", job.pid).wait_until_recording()
    job.signal(signal.SIGSTOP)
    assert "stopped" in recording.stop().only["detach"]["note"]
    job.signal(signal.SIGCONT)
    wait_for(lambda: not proc.probe_leftovers(job.pid), "the probe to remove itself")
    assert_works(job)


def test_a_command_is_traced_from_its_first_kernel(gputap, awkward):
    recording = gputap.begin("--", awkward, "0", duration=None)
    recording.child.send("exit")
    process = recording.report().only
    assert process["gpu_events"]["compute"] == 1 + 2 * KERNELS_PER_STEP
    assert {call["name"]: call["bytes"] for call in process["api_calls"]}["cudaMalloc"] == 128


def test_a_job_in_its_own_namespaces_is_traced(gputap, start_job, awkward):
    job = start_job("unshare", "--pid", "--fork", "--mount-proc", "--time", "--monotonic=9999", awkward, 2)
    (inner,) = proc.children(job.pid)
    process = gputap.record("-p", inner).only
    assert process["start_ns"] < process["gpu_gaps"][0]["start_ns"] < process["end_ns"]
    assert process["cards"][0]["process_memory_bytes"] > 0


def test_ps_and_all_gpu_find_the_job(gputap, start_job, awkward):
    job = start_job("unshare", "--pid", "--fork", "--kill-child", "--mount-proc", awkward, 2)
    inside = ("nsenter", "--target", proc.children(job.pid)[0], "--pid", "--mount")
    assert gputap.run("ps", wrapper=inside).stdout.splitlines()[1].split()[0] == "1"
    assert gputap.record("--all-gpu", wrapper=inside).only["gpu_events"]["all"] > 0


def assert_other_threads_run(job):
    steps = int(job.ask("count", "ok"))
    wait_for(lambda: int(job.ask("count", "ok")) > steps + 10, "the job's other thread to go on", 10)


def test_endless_work_from_before_the_attach_keeps_tracing_off(gputap, start_job, awkward):
    """The card must have no other user."""
    job = start_job(awkward, 1)
    job.ask("begin-endless", "ok")
    time.sleep(1.5)  # NVML's utilisation lags
    kernels = gputap.record("-p", job.pid).only["sources"]["kernels"]
    assert kernels["state"] == "unavailable"
    assert "persistent kernel" in kernels["reason"]
    assert_other_threads_run(job)


def test_endless_work_at_the_detach_puts_it_off_until_the_work_ends(gputap, start_job, awkward):
    job = start_job(awkward, 1)
    recording = gputap.begin("-p", job.pid).wait_until_recording()
    job.ask("begin-endless", "ok")
    assert recording.stop().only["detach"]["state"] == "pending"
    time.sleep(3)  # past the probe's first new try
    assert_other_threads_run(job)
    job.ask("end-endless", "ok")
    proc.assert_let_go(job.pid)
    assert_works(job)


def test_a_new_capture_takes_over_a_detach_that_endless_work_put_off(gputap, start_job, awkward):
    job = start_job(awkward, 1)
    recording = gputap.begin("-p", job.pid).wait_until_recording()
    job.ask("begin-endless", "ok")
    assert recording.stop().only["detach"]["state"] == "pending"
    time.sleep(2.5)  # the probe's first new try leaves an event behind
    recording = gputap.begin("-p", job.pid).wait_until_recording()
    assert_other_threads_run(job)
    for command in ("end-endless", "step", "begin-capture"):
        job.ask(command, "ok")
    assert recording.stop().only["gpu_events"]["compute"] > KERNELS_PER_STEP
    job.ask("end-capture", "ok")
    proc.assert_let_go(job.pid)
    assert_works(job)
