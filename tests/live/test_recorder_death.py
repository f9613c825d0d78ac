"""However the recorder ends, the job runs on and what was recorded opens."""

import random
import signal
from collections import Counter

import pytest

import tripwire
from live_jobs import (
    QUICK,
    WORKER,
    assert_probe_ran,
    assert_sampled,
    assert_unharmed,
    built,
    wait_for_samples,
    wait_until_asleep,
)
from support import proc
from support.gputap import finish
from support.waiting import wait_for

ENDING_SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]


def signal_recorder(gputap, pid, signal_number, step, delay_us=0, duration="1ms"):
    env = tripwire.armed(step, signal_number, delay_us=delay_us)
    recording = gputap.begin("-p", pid, *QUICK, duration=duration, env=env)
    finish(recording.child, status=None)
    proc.assert_runs_free(pid)
    return recording


@pytest.fixture
def fewest_steps(start_job, gputap):
    """Those of a second attach to a waiting thread."""
    job = wait_until_asleep(start_job(built("waiter"), "read"))
    recordings = [signal_recorder(gputap, job.pid, 0, step=0) for _ in range(3)]
    return min(len(tripwire.steps_taken(recording.child)) for recording in recordings)


def random_moment(generator, steps):
    """Counted from a step, so that the moments fall alike on a fast and a slow machine."""
    if generator.random() < 0.65:
        return {"step": generator.randint(1, steps), "delay_us": generator.randint(1, 150)}
    return {"step": steps, "delay_us": int(10 ** generator.uniform(2.5, 5.5))}


def stage_reached(recorder):
    steps = tripwire.steps_taken(recorder)
    if steps.count("seize") > steps.count("detach"):
        return "tracing"
    return "recording" if "Recording" in recorder.stderr else "loading"


@pytest.mark.soak
def test_a_kill_at_any_step_leaves_a_waiting_thread_in_its_call(start_job, gputap):
    jobs = []

    def kill_at(step):
        jobs.append(wait_until_asleep(start_job(built("waiter"), "read")))
        return signal_recorder(gputap, jobs[-1].pid, signal.SIGKILL, step).child

    tripwire.at_every_step(kill_at)
    for job in jobs:
        wait_for(lambda job=job: len(proc.threads(job.pid)) == 1, "the probe's thread to end")
        proc.assert_let_go(job.pid)
        assert_probe_ran(gputap.record("-p", job.pid, *QUICK, duration="1ms").only)
        assert job.ask("x", "result") == "1"
        assert job.finish() == 0


@pytest.mark.parametrize("activities", ["registers", "storm registers", "nanosleep"])
@pytest.mark.soak
def test_a_kill_at_any_step_leaves_a_busy_thread_as_it_was(hammer, gputap, activities):
    job = hammer(*activities.split())

    def kill_at(step):
        recording = signal_recorder(gputap, job.pid, signal.SIGKILL, step)
        job.assert_advances()
        return recording.child

    tripwire.at_every_step(kill_at)
    job.assert_unharmed()


@pytest.mark.soak
def test_the_job_survives_200_kills_at_random_moments(hammer, start_job, gputap, fewest_steps):
    generator = random.Random(1)
    stages = Counter()

    def kill_25_times(pid):
        for _ in range(25):
            recording = signal_recorder(
                gputap, pid, signal.SIGKILL, duration="10m", **random_moment(generator, fewest_steps)
            )
            assert recording.child.status == -signal.SIGKILL, recording.child
            stages[stage_reached(recording.child)] += 1
            assert "cut short" in gputap.report(recording.folder)["warnings"][-1]
        assert_probe_ran(gputap.record("-p", pid).only)

    for activities in (["registers"], ["malloc"], ["storm", "read"], ["dlopen", "poll", "futex"]):
        job = hammer(*activities)
        kill_25_times(job.pid)
        job.assert_unharmed()
        worker = start_job(*WORKER)
        kill_25_times(worker.pid)
        assert_unharmed(worker)
    print("kills by stage:", dict(stages))
    assert stages["tracing"] >= 10 and stages["loading"] >= 30 and stages["recording"], stages


@pytest.mark.soak
def test_the_job_survives_200_interrupts_at_random_moments(hammer, worker, gputap, fewest_steps):
    generator = random.Random(2)
    job = hammer("malloc", "registers", "poll")
    for _ in range(200):
        pid, number = generator.choice([job.pid, worker.pid]), generator.choice(ENDING_SIGNALS)
        report = signal_recorder(
            gputap, pid, number, duration="10m", **random_moment(generator, fewest_steps)
        ).report()
        assert report.only["detach"]["state"] == "clean"
    job.assert_unharmed()
    assert_unharmed(worker)


def test_an_interrupt_at_any_step_detaches_and_reports(worker, gputap):
    def interrupt_at(step):
        recording = signal_recorder(gputap, worker.pid, signal.SIGINT, step)
        assert_probe_ran(recording.report().only)
        return recording.child

    tripwire.at_every_step(interrupt_at)
    assert_unharmed(worker)


@pytest.mark.parametrize("number", ENDING_SIGNALS, ids=lambda number: number.name)
def test_an_interrupt_ends_the_capture_and_keeps_the_profile(worker, gputap, number):
    report = wait_for_samples(gputap, gputap.begin("-p", worker.pid)).stop(number)
    assert_probe_ran(report.only)
    assert_sampled(report.only)
    assert gputap.report(report.folder) == report
    assert_unharmed(worker)


def test_a_capture_under_nohup_outlives_the_terminal(worker, gputap):
    recording = gputap.begin("-p", worker.pid, wrapper=["nohup"]).wait_until_recording()
    recording.child.signal(signal.SIGHUP)
    wait_for_samples(gputap, recording)
    assert "Detaching" not in recording.child.stderr
    assert_sampled(recording.stop().only)


def test_what_a_killed_recorder_had_written_opens(worker, gputap):
    recording = wait_for_samples(gputap, gputap.begin("-p", worker.pid))
    assert proc.has_probe_thread(worker.pid)
    recording.child.signal(signal.SIGKILL)
    finish(recording.child, -signal.SIGKILL)
    report = gputap.report(recording.folder)
    assert_sampled(report.only)
    assert "cut short" in report["warnings"][-1]
    assert_unharmed(worker)
    copy = gputap.new_folder()
    gputap.run("import", recording.folder, "-o", copy)
    assert gputap.report(copy) == report


def test_the_probe_leaves_when_a_stopped_recorder_lets_its_lease_run_out(worker, gputap):
    recording = wait_for_samples(gputap, gputap.begin("-p", worker.pid))
    recording.child.signal(signal.SIGSTOP)
    assert worker.ask("1", "value") == "1"
    proc.assert_let_go(worker.pid)
    assert_probe_ran(gputap.record("-p", worker.pid).only)
    recording.child.signal(signal.SIGCONT)
    assert_sampled(recording.stop().only)
    assert_unharmed(worker)


def test_ctrl_z_cannot_suspend_a_recorder_that_holds_a_thread(worker, gputap):
    recording = signal_recorder(gputap, worker.pid, signal.SIGTSTP, step=4)
    assert tripwire.has_tripped(recording.child)
    assert_probe_ran(recording.report().only)
