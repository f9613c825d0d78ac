"""A job, or its recorder, that ends, pauses or misbehaves while it is traced."""

import signal
from pathlib import Path

import pytest

from gpu_jobs import OWN_PIDS, assert_whole, call_counts, what_remains
from profile_rows import rows
from support import proc
from support.paths import needs_root
from support.waiting import wait_for

MILLION = 1_000_000


def suspend(child):
    child.signal(signal.SIGSTOP)
    wait_for(
        lambda: all(thread["State"][0] == "T" for thread in proc.threads(child.pid).values()), "it to stop"
    )


def wait_until_on_disk(gputap, recording, events):
    def stored():
        return gputap.report(recording.folder)["processes"][0]["gpu_events"]["all"] == events

    recording.child.wait_until(stored, "the kernels were on disk")


def test_a_job_that_exits_keeps_its_status_and_its_last_kernels(gpu_job, trace):
    job = gpu_job()
    recording = trace(job)
    job.child.send("launch=500 exit=7")
    process = recording.report().only
    assert_whole(process, 500)
    assert process["end_reason"] == "the process exited"
    assert job.child.wait() == 7 and job.child.stderr == ""


def test_a_job_can_exit_with_threads_in_the_driver_and_endless_work(gpu_job, trace):
    job = gpu_job("init launchers=4")
    recording = trace(job)
    job.child.send("await-workers launch-endless exit=7")
    process = recording.report().only
    assert process["gpu_events"]["all"] > 0 and process["gpu_events_dropped"] > 0
    assert job.child.wait() == 7 and job.child.stderr == ""


def test_a_killed_job_leaves_what_was_recorded_and_a_word_on_the_rest(gpu_job, trace, gputap):
    job = gpu_job()
    recording = trace(job)
    job.do("launch=500")
    wait_until_on_disk(gputap, recording, 500)
    job.child.signal(signal.SIGKILL)
    process = recording.report().only
    assert_whole(process, 500)
    assert "is missing" in process["sources"]["kernels"]["reason"]
    assert job.child.wait() == -signal.SIGKILL


def test_a_job_that_runs_exec_goes_on_and_can_be_traced_again(gpu_job, trace, gputap):
    job = gpu_job()
    recording = trace(job)
    job.do("launch=500")
    wait_until_on_disk(gputap, recording, 500)
    job.child.send("exec")
    job.child.wait_for_line("ready", 2)
    process = recording.report().only
    assert_whole(process, 500)
    assert "exec" in process["end_reason"]
    job.do("init")
    recording = trace(job)
    job.do("launch=5")
    assert_whole(recording.stop().only, 5)
    job.assert_as_before()


def test_forked_children_count_nothing_twice(gpu_job, trace):
    job = gpu_job()
    recording = trace(job)
    job.do("launch=100 forkers=1 await-workers launch=100 await-workers")
    report = recording.stop()
    assert_whole(report.by_pid[job.pid], 200)
    assert call_counts(report.by_pid[job.pid]) == {"cuLaunchKernel": 200}
    assert sum(process["gpu_events"]["all"] for process in report["processes"]) == 200
    job.assert_as_before()


def test_a_job_that_is_suspended_and_resumed_loses_nothing(gpu_job, trace):
    job = gpu_job("init launchers=2 replayers=1")
    recording = trace(job)
    for _ in range(5):
        suspend(job.child)
        job.child.signal(signal.SIGCONT)
        job.do("await-workers")
    assert_whole(recording.stop().only, job.do().records)
    job.assert_as_before()


def test_a_job_that_is_suspended_at_the_stop_stays_so_and_is_freed_when_resumed(gpu_job, trace):
    job = gpu_job("init launchers=2")
    recording = trace(job)
    job.do("await-workers")
    suspend(job.child)
    assert "the process is stopped" in what_remains(recording.stop().only)
    assert proc.state(job.pid) == "T"
    job.child.signal(signal.SIGCONT)
    job.assert_as_before()


def test_a_stalled_recorder_never_blocks_the_job_and_each_loss_is_counted(gpu_job, trace):
    job = gpu_job()
    recording = trace(job)
    suspend(recording.child)
    job.do(f"launch={MILLION}")
    recording.child.signal(signal.SIGCONT)
    process = recording.stop().only
    for source in (process["sources"]["kernels"], process["sources"]["cuda"]):
        assert source["dropped"] > 0 and source["events"] + source["dropped"] == MILLION, source
    job.assert_as_before()


def test_the_probe_leaves_a_recorder_that_stays_stalled_and_the_report_says_so(gpu_job, trace):
    job = gpu_job()
    recording = trace(job)
    job.do("launch=5")
    suspend(recording.child)
    job.assert_let_go()
    job.do("launch=5")
    recording.child.signal(signal.SIGCONT)
    process = recording.stop().only
    assert_whole(process, 5)
    assert "later GPU work is missing" in process["sources"]["kernels"]["reason"]


@pytest.mark.parametrize("seed", [1, 2])
def test_forged_records_are_stored_or_counted_as_dropped(gpu_job, trace, gputap, seed):
    job = gpu_job()
    recording = trace(job)
    job.do(f"scribble-over-records={seed}")
    report = recording.stop()
    for source in (report.only["sources"]["kernels"], report.only["sources"]["cuda"]):
        assert source["events"] > 0 and source["events"] + source["dropped"] == 3000, source
    assert "\x1b" not in gputap.run("report", report.folder).stdout
    job.assert_as_before()


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_garbage_over_the_whole_session_still_ends_in_a_report(gpu_job, trace, gputap, seed):
    job = gpu_job()
    recording = trace(job)
    job.do("launch=5")
    job.do(f"scribble-over-session={seed}")
    report = recording.stop()
    assert report.only["pid"] == job.pid
    assert "\x1b" not in gputap.run("report", report.folder).stdout
    job.assert_as_before()


@needs_root
def test_calls_in_a_pid_namespace_carry_our_thread_ids(gpu_job, trace):
    job = gpu_job("init launchers=2", wrapper=OWN_PIDS)
    own_threads = set(proc.threads(job.pid))
    recording = trace(job)
    job.do("launch=1 await-workers")
    assert job.inner_pid == 1
    assert {call.tid for call in rows(recording.stop(), "api_calls")} == own_threads
    job.assert_as_before()


@needs_root
@pytest.mark.skipif(not Path("/proc/self/ns/time").exists(), reason="this kernel has no time namespaces")
def test_work_in_a_time_namespace_is_put_on_our_clock(gpu_job, trace):
    job = gpu_job(wrapper=("unshare", "--time", "--monotonic=1000000", "--fork"))
    recording = trace(job)
    job.do("launch=1")
    report = recording.stop()
    process, (call,), (kernel,) = report.only, rows(report, "api_calls"), rows(report, "gpu_events")
    source = process["sources"]["kernels"]
    times = [process["start_ns"], source["start_ns"], call.start_ns, kernel.start_ns, kernel.end_ns]
    times += [source["end_ns"], process["end_ns"]]
    assert times == sorted(times)
