"""A job that exits, forks, runs exec, stops or changes its user while gputap is at work."""

import signal

import pytest

import tripwire
from live_jobs import (
    NOBODY,
    QUICK,
    SCRIPTS,
    WORKER,
    assert_probe_ran,
    assert_sampled,
    assert_unharmed,
    built,
    functions,
    reason,
    wait_for_samples,
    wait_until_asleep,
)
from support import proc
from support.gputap import finish
from support.paths import dependency, needs_root
from support.waiting import wait_for

EXEC_AGAIN = "os.execv(sys.executable, [sys.executable, *sys.argv])"


def assert_reports_or_explains(recording):
    if finish(recording.child, status=None).status == 0:
        assert recording.report()["processes"]
    else:
        assert "before the probe was loaded" in recording.failure()


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("sys.exit(7)", 7),
        ("os._exit(8)", 8),
        ("os.kill(os.getpid(), signal.SIGKILL)", -signal.SIGKILL),
        ("os.kill(os.getpid(), signal.SIGTERM)", -signal.SIGTERM),
    ],
)
def test_a_job_that_ends_keeps_its_status_and_ends_the_capture(worker, gputap, ending, status):
    recording = wait_for_samples(gputap, gputap.begin("-p", worker.pid))
    worker.send(ending)
    process = recording.report().only
    assert worker.wait() == status
    assert process["end_reason"] == "the process exited"
    assert_sampled(process)


def test_a_job_that_dies_at_any_step_keeps_its_status(start_job, gputap):
    def end_at(step):
        job = wait_until_asleep(start_job(built("waiter"), "read"))
        recording = gputap.begin(
            "-p", job.pid, *QUICK, duration="1ms", env=tripwire.armed(step, signal.SIGTERM, job.pid)
        )
        assert_reports_or_explains(recording)
        if tripwire.has_tripped(recording.child):
            assert job.wait() == -signal.SIGTERM
        return recording.child

    tripwire.at_every_step(end_at)


@pytest.mark.parametrize("action", [EXEC_AGAIN, "os.fork() or sys.exit()"], ids=["exec", "fork"])
@pytest.mark.soak
def test_a_job_survives_its_own_exec_or_fork_at_any_step(start_job, gputap, action):
    workers = []

    def act_at(step):
        worker = start_job(*WORKER)
        worker.ask(
            f"signal.signal(signal.SIGUSR1, lambda *_: print('acting', flush=True) or {action})", "value"
        )
        env = tripwire.armed(step, signal.SIGUSR1, worker.pid)
        recording = gputap.begin("-p", worker.pid, *QUICK, duration="1ms", env=env)
        assert_reports_or_explains(recording)
        if tripwire.has_tripped(recording.child):
            worker.wait_for_line("acting")
        workers.append(worker)
        return recording.child

    tripwire.at_every_step(act_at)
    for worker in workers:
        assert_unharmed(worker)


def test_exec_ends_the_program_s_capture_and_keeps_its_samples(worker, gputap):
    recording = wait_for_samples(gputap, gputap.begin("-p", worker.pid))
    worker.send("os.execv('/bin/sh', ['sh', '-c', 'echo replaced; read line; exit 5'])")
    worker.wait_for_line("replaced")
    process = recording.report().only
    assert "exec" in process["end_reason"]
    assert_sampled(process)
    proc.assert_let_go(worker.pid)
    assert worker.finish() == 5


def test_the_probe_runs_no_constructor_of_a_program_that_is_starting(start, gputap):
    job = start("env", f"LD_PRELOAD={built('libtorch_cpu.so')}", *WORKER)
    job.wait_for_line("stuck")
    assert "has not loaded PyTorch" in reason(gputap.record("-p", job.pid, "--only", "torch").only, "torch")
    assert job.stdout == "stuck\n"
    job.ask("", "ready")
    assert "constructed in turn" in job.stdout
    assert "libtorch lacks" in reason(gputap.record("-p", job.pid, "--only", "torch").only, "torch")
    assert_unharmed(job)


def test_a_child_forked_mid_capture_has_no_probe_and_can_be_recorded_later(worker, gputap):
    recording = wait_for_samples(gputap, gputap.begin("-p", worker.pid))
    child = int(worker.ask("os.fork() or signal.pause()", "value"))
    wait_for_samples(gputap, recording, count=2)
    report = recording.stop()
    assert sorted(process["pid"] for process in report["processes"]) == sorted([worker.pid, child])
    for pid, process in report.by_pid.items():
        assert_probe_ran(process)
        assert [thread["tid"] for thread in process["python_threads"]] == [pid]
    proc.assert_let_go(child)
    assert_unharmed(worker)


@pytest.mark.parametrize("times", [2, pytest.param(60, marks=pytest.mark.soak)])
def test_no_child_inherits_a_lock_that_the_probe_held(hammer, gputap, times):
    job = hammer("fork", "malloc")
    for _ in range(times):
        assert_probe_ran(gputap.record("-p", job.pid, *QUICK, duration="1ms").only)
        job.assert_advances()
    job.assert_unharmed()


def test_data_loader_workers_come_and_go_and_are_each_counted_once(start_job, gputap):
    job = start_job(dependency("torch/bin/python"), SCRIPTS / "torch_loader.py")
    recording = wait_for_samples(gputap, gputap.begin("-p", job.pid), count=5)
    job.wait_for_line("epoch", len(job.lines("epoch")) + 1)
    report = recording.stop()
    assert len(report.by_pid) == len(report["processes"])
    assert_probe_ran(report.by_pid.pop(job.pid))
    assert any("Squares.__getitem__" in functions(process) for process in report["processes"][1:])
    assert job.finish() == 0, job


@needs_root
def test_setuid_returns_during_a_capture(worker, gputap):
    recording = gputap.begin("-p", worker.pid).wait_until_recording()
    assert worker.ask(f"os.setuid({NOBODY}) or os.getuid()", "value") == str(NOBODY)
    assert {thread["Uid"].split()[0] for thread in proc.threads(worker.pid).values()} == {str(NOBODY)}
    assert_probe_ran(recording.stop().only)
    assert_unharmed(worker)


def test_a_job_that_closes_every_descriptor_is_still_recorded(worker, gputap):
    recording = gputap.begin("-p", worker.pid).wait_until_recording()
    reopened = worker.ask("os.closerange(3, 1024) or [os.dup(0) for _ in range(8)]", "value")
    assert_probe_ran(recording.stop().only)
    assert worker.ask(f"all(map(os.fstat, {reopened}))", "value") == "True"


def suspend(job, number=signal.SIGSTOP):
    job.signal(number)
    wait_for(lambda: proc.state(job.pid) == "T", "the job to stop")


@pytest.mark.parametrize("number", [signal.SIGSTOP, signal.SIGTSTP], ids=lambda number: number.name)
def test_a_stopped_job_is_sampled_and_left_stopped(worker, gputap, number):
    suspend(worker, number)
    process = gputap.record("-p", worker.pid).only
    assert "is stopped" in reason(process, "kernels") and "kill -CONT" in reason(process, "kernels")
    assert_sampled(process)
    assert proc.state(worker.pid) == "T"
    worker.signal(signal.SIGCONT)
    assert_unharmed(worker)


def test_a_job_stopped_and_resumed_mid_capture_is_recorded_to_the_end(worker, gputap):
    recording = gputap.begin("-p", worker.pid).wait_until_recording()
    suspend(worker)
    samples = gputap.report(recording.folder).only["sources"]["python"]["events"]
    wait_for(
        lambda: gputap.report(recording.folder).only["sources"]["python"]["events"] > samples + 100,
        "the recorder to have looked at the stopped job",
    )
    worker.signal(signal.SIGCONT)
    report = recording.stop()
    assert_probe_ran(report.only)
    assert f"process {worker.pid} was stopped" in report["warnings"][0]
    assert_unharmed(worker)


def test_the_probe_leaves_a_job_that_was_stopped_at_the_end_once_it_resumes(worker, gputap):
    recording = gputap.begin("-p", worker.pid).wait_until_recording()
    suspend(worker)
    detach = recording.stop().only["detach"]
    assert detach["state"] == "pending" and "is stopped" in detach["note"]
    assert proc.state(worker.pid) == "T"
    worker.signal(signal.SIGCONT)
    assert_unharmed(worker)


@pytest.mark.soak
def test_a_stop_at_any_step_holds_until_the_job_is_resumed(start_job, gputap):
    workers = []

    def stop_at(step):
        worker = start_job(*WORKER)
        env = tripwire.armed(step, signal.SIGSTOP, worker.pid)
        recording = gputap.begin("-p", worker.pid, *QUICK, duration="1ms", env=env)
        process = recording.report().only
        if tripwire.has_tripped(recording.child):
            wait_for(lambda: proc.state(worker.pid) == "T", "the job to stop")
            assert "is stopped" in reason(process, "kernels") + (process["detach"]["note"] or "")
            worker.signal(signal.SIGCONT)
            worker.ask("1", "value")
        workers.append(worker)
        return recording.child

    tripwire.at_every_step(stop_at)
    for worker in workers:
        assert_unharmed(worker)
