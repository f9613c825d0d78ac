"""GPU work and driver calls that do not end. CUPTI can neither start nor stop under them."""

import pytest

from gpu_jobs import assert_whole, kernel_counts, what_remains, why_off
from support import proc

# These try the probe, which is never sanitized.
pytestmark = pytest.mark.soak

SATURATED = 100


def leave_pending(job, trace):
    recording = trace(job)
    job.do("launch=5 launch-endless")
    process = recording.stop().only
    assert "queued GPU work did not finish" in what_remains(process)
    return process


def test_under_endless_work_tracing_stays_on_and_the_probe_finishes_once_it_ends(gpu_job, trace):
    job = gpu_job("init launchers=2")
    process = leave_pending(job, trace)
    assert process["gpu_events_dropped"] >= 1 and "endless" not in kernel_counts(process)
    job.wait_for_state(lambda state: state.event_queries, "the probe had tried again")
    state = job.do("await-workers")
    assert state.tracing and state.finalizes == 0
    job.do("let-go")
    job.assert_as_before()


def test_a_new_capture_takes_over_and_holds_only_its_own_work(gpu_job, trace):
    job = gpu_job()
    process = leave_pending(job, trace)
    assert (process["gpu_events"]["all"], process["gpu_events_dropped"]) == (5, 1)
    job.do("launch=100 sync")
    recording = trace(job)
    job.do("launch=7 let-go")
    process = recording.stop().only
    assert_whole(process, 7)
    assert process["gpu_events_linked"] == 7 and job.do().subscribes == 1
    job.assert_as_before()


def test_a_new_capture_asks_after_the_old_work_without_breaking_a_graph_capture(gpu_job, trace):
    job = gpu_job()
    leave_pending(job, trace)
    job.wait_for_state(lambda state: state.events, "the probe had marked the work")
    recording = trace(job)
    job.do("begin-capture let-go")
    assert_whole(recording.stop().only, 0)
    job.do("end-capture replay=1")
    job.assert_as_before()


def test_a_job_can_exit_while_the_detach_is_pending(gpu_job, trace):
    job = gpu_job()
    leave_pending(job, trace)
    assert proc.has_probe_thread(job.pid)
    job.child.send("exit=5")
    assert job.child.wait() == 5 and job.child.stderr == ""


def test_cupti_is_not_removed_under_a_call_that_does_not_return(gpu_job, trace):
    job = gpu_job("init loaders=1")
    recording = trace(job)
    job.do("await-workers hang-module-loads")
    job.wait_for_state(lambda state: state.hung_calls, "the call hung")
    assert "a call into the GPU driver did not return" in what_remains(recording.stop().only)
    assert job.do("launch=5").finalizes == 0
    job.do("let-go")
    job.assert_as_before()


def test_tracing_stays_off_under_endless_work_on_a_saturated_card(gpu_job, gputap, nvml):
    job = gpu_job("init launch-endless launchers=1")
    process = gputap.record("-p", job.pid, env=nvml({job.pid: 1}, SATURATED)).only
    assert "has not finished" in why_off(process) and process["detach"]["state"] == "clean"
    assert job.do().subscribes == 0
    job.assert_as_before()


def test_a_capture_that_ends_before_tracing_could_start_says_to_record_for_longer(gpu_job, gputap, nvml):
    job = gpu_job("init launch-endless")
    recording = gputap.begin("-p", job.pid, env=nvml({job.pid: 1}, SATURATED))
    job.wait_for_state(lambda state: state.event_queries, "the probe had asked after the work")
    assert "record for longer" in why_off(recording.stop().only)
    job.assert_as_before()


def test_tracing_starts_on_a_saturated_card_once_the_queued_work_ends(gpu_job, gputap, nvml):
    job = gpu_job("init launch-endless")
    recording = gputap.begin("-p", job.pid, env=nvml({job.pid: 1}, SATURATED))
    job.wait_for_state(lambda state: state.event_queries, "the probe had asked after the work")
    assert job.do("begin-capture").subscribes == 0
    job.do("let-go await-tracer end-capture launch=5")
    assert_whole(recording.stop().only, 5)
    job.assert_as_before()


def test_a_saturated_card_is_not_marked_during_a_graph_capture(gpu_job, gputap, nvml):
    job = gpu_job("load")
    recording = gputap.begin("-p", job.pid, env=nvml({job.pid: 1}, SATURATED)).wait_until_recording()
    assert job.do("begin-capture init await-tracer").event_queries == 0
    job.do("end-capture launch=5")
    assert_whole(recording.stop().only, 5)
    job.assert_as_before()
