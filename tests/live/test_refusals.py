"""What gputap cannot do, it explains with a cause and a fix, and it still records what it can."""

import os
import sys
from pathlib import Path

import pytest

from live_jobs import (
    NOBODY,
    WORKER,
    as_user,
    assert_probe_ran,
    assert_sampled,
    assert_unharmed,
    built,
    reason,
    wait_until_asleep,
)
from support import proc
from support.paths import needs_root, tool

SYSTEM_CALLS = {"rt_sigprocmask": 14, "reboot": 169, "memfd_create": 319}
PR_SET_DUMPABLE = 4


def refusal(gputap, *arguments, **options):
    recording = gputap.begin(*arguments, **options)
    message = recording.failure()
    assert not list(recording.folder.parent.glob(recording.folder.name + "*")), "it left a folder"
    return message


def assert_only_python_works(gputap, worker, *words):
    process = gputap.record("-p", worker.pid).only
    assert all(word in reason(process, "kernels") for word in words), reason(process, "kernels")
    assert process["detach"]["state"] != "clean"
    assert_sampled(process)


def unused_pid():
    return int(Path("/proc/sys/kernel/pid_max").read_text()) + 1


def test_no_such_pid(gputap):
    message = refusal(gputap, "-p", unused_pid())
    assert f"no process has pid {unused_pid()}" in message and "gputap ps" in message


def test_one_wrong_pid_touches_none_of_the_others(worker, gputap):
    assert str(unused_pid()) in refusal(gputap, "-p", f"{worker.pid},{unused_pid()}")
    assert not proc.has_probe_library(worker.pid)


def test_a_zombie(worker, gputap):
    worker.finish()
    assert f"process {worker.pid} has exited" in refusal(gputap, "-p", worker.pid)


def test_its_own_pid(gputap):
    assert "is this gputap" in refusal(gputap, wrapper=["sh", "-c", 'exec "$@" -p $$', "sh"])


@pytest.mark.parametrize(
    ("program", "cause", "fix"),
    [("waiter-static", "statically linked", "without -static"), ("waiter-musl", "musl", "glibc image")],
)
def test_a_program_without_glibc_s_loader(start_job, gputap, program, cause, fix):
    job = start_job(built(program), "read")
    message = refusal(gputap, "-p", job.pid)
    assert cause in message and fix in message and "nothing was recorded" in message
    assert job.ask("x", "result") == "1"


def test_python_alone_on_a_job_without_python(start_job, gputap):
    job = start_job(built("waiter"), "read")
    assert "does not run Python" in refusal(gputap, "-p", job.pid, "--only", "python")


def test_a_job_with_no_safe_point_is_left_as_it_was(start_job, gputap):
    job = wait_until_asleep(start_job(built("waiter"), "sigsuspend"))
    assert "safely load the probe" in refusal(gputap, "-p", job.pid)
    proc.assert_runs_free(job.pid)
    assert not job.lines("result")


def test_a_debugger_is_named(start_job, gputap):
    debugger = start_job(tool("strace"), "-o", os.devnull, *WORKER)
    process = gputap.record("-p", debugger.lines("ready")[0]).only
    assert f"process {debugger.pid} is tracing it; stop that debugger" in reason(process, "kernels")
    assert_sampled(process)
    assert debugger.finish() == 0


def test_a_second_gputap_samples_and_leaves_the_first_its_probe(worker, gputap):
    first = gputap.begin("-p", worker.pid).wait_until_recording()
    assert_only_python_works(gputap, worker, "another gputap", "record again")
    assert_probe_ran(first.stop().only)
    assert_unharmed(worker)


def test_of_several_gputaps_at_the_same_instant_one_gets_the_probe(worker, gputap):
    gated = {"wrapper": ["sh", "-c", 'read go; exec "$@"', "sh"]}
    recordings = [gputap.begin("-p", worker.pid, **gated) for _ in range(4)]
    for recording in recordings:
        recording.child.send("go")
    for recording in recordings:
        recording.wait_until_recording()
    reasons = [reason(recording.stop().only, "kernels") for recording in recordings]
    assert sum("uses no GPU" in text for text in reasons) == 1, reasons
    assert sum("another gputap" in text for text in reasons) == 3, reasons
    assert sum("/memfd:gputap" in line and "r-xp" in line for line in proc.mappings(worker.pid)) == 1
    assert_unharmed(worker)


def test_a_job_stuck_under_the_loader_s_lock_times_out_and_recovers(worker, gputap):
    worker.ask(f"ctypes.CDLL({str(built('libstuck_plugin.so'))!r})", "stuck")
    assert_only_python_works(gputap, worker, "stuck in dlopen", "try again")
    worker.ask("", "value")
    proc.assert_let_go(worker.pid)
    assert_probe_ran(gputap.record("-p", worker.pid).only)
    assert_unharmed(worker)


def test_a_job_with_no_descriptor_to_spare(worker, gputap):
    worker.ask("resource.setrlimit(resource.RLIMIT_NOFILE, (4, 4))", "value")
    assert_only_python_works(gputap, worker, "limit on open files")
    assert_unharmed(worker)


def test_a_job_with_no_room_for_a_thread(worker, gputap):
    limit = (int(proc.status(worker.pid)["VmSize"].split()[0]) + 1500) * 1024
    worker.ask(f"resource.setrlimit(resource.RLIMIT_AS, ({limit}, {limit}))", "value")
    assert_only_python_works(gputap, worker, "cannot start the probe's thread", "memory")
    assert_unharmed(worker)


@needs_root
@pytest.mark.parametrize(
    ("action", "call"), [("kill", "memfd_create"), ("refuse", "memfd_create"), ("refuse", "rt_sigprocmask")]
)
def test_a_seccomp_filter_in_the_way_is_named_and_never_set_off(start_job, gputap, action, call):
    worker = start_job(built("sandbox"), action, SYSTEM_CALLS[call], *WORKER)
    assert_only_python_works(gputap, worker, call, "seccomp profile")
    assert_unharmed(worker)


@needs_root
def test_a_seccomp_filter_that_allows_the_probe_is_no_obstacle(start_job, gputap):
    worker = start_job(built("sandbox"), "kill", SYSTEM_CALLS["reboot"], *WORKER)
    assert_probe_ran(gputap.record("-p", worker.pid).only)
    assert_unharmed(worker)


def test_a_filter_of_gputap_s_own_does_not_vouch_for_the_job_s(start_job, gputap):
    worker = start_job(built("sandbox"), "kill", SYSTEM_CALLS["memfd_create"], *WORKER)
    process = gputap.record("-p", worker.pid, wrapper=(built("sandbox"), "kill", SYSTEM_CALLS["reboot"])).only
    assert "cannot read the filter" in reason(process, "kernels")
    assert_unharmed(worker)


@needs_root
def test_gputap_inside_a_container_shares_the_job_s_filter(start_job, gputap):
    sandbox = (built("sandbox"), "kill", SYSTEM_CALLS["reboot"])
    container = start_job("unshare", "--pid", "--fork", "--kill-child", "--mount-proc", *sandbox, *WORKER)
    inside = ("nsenter", "--target", proc.children(container.pid)[0], "--pid", "--mount", *sandbox)
    assert_probe_ran(gputap.record("-p", 1, wrapper=inside).only)


@needs_root
class TestWithoutRoot:
    @pytest.fixture
    def as_nobody(self, public_folder, tmp_path):
        return {
            "wrapper": as_user(NOBODY),
            "program": public_folder / "gputap",
            "folder": public_folder / f"{tmp_path.name}-profile",
        }

    @pytest.fixture
    def own_worker(self, start_job, public_folder):
        return start_job(*as_user(NOBODY), sys.executable, public_folder / "worker.py")

    def test_one_s_own_job_is_recorded(self, own_worker, gputap, as_nobody):
        yama = Path("/proc/sys/kernel/yama/ptrace_scope")
        if yama.exists() and int(yama.read_text()):
            pytest.skip("kernel.yama.ptrace_scope forbids it")
        process = gputap.record("-p", own_worker.pid, **as_nobody).only
        assert_probe_ran(process)
        assert_sampled(process)

    def test_another_user_s_job_names_its_owner(self, worker, gputap, as_nobody):
        message = refusal(gputap, "-p", worker.pid, **as_nobody)
        assert f"its owner is uid 0 and you are uid {NOBODY}; run gputap with sudo" in message

    def test_a_non_dumpable_job_needs_root(self, own_worker, gputap, as_nobody):
        own_worker.ask(f"ctypes.CDLL(None).prctl({PR_SET_DUMPABLE}, 0)", "value")
        message = refusal(gputap, "-p", own_worker.pid, **as_nobody)
        assert "non-dumpable" in message and "sudo" in message
        assert_probe_ran(gputap.record("-p", own_worker.pid).only)
        assert_unharmed(own_worker)

    def test_root_without_the_capability_is_told_to_add_it(self, own_worker, gputap):
        message = refusal(gputap, "-p", own_worker.pid, wrapper=["setpriv", "--bounding-set=-sys_ptrace"])
        assert "--cap-add SYS_PTRACE" in message
