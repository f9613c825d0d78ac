"""The jobs of jobs/, and what the tests expect of every capture."""

import contextlib
import mmap
import os
import struct
import sys
from pathlib import Path

import pytest

from support import proc
from support.paths import BUILD
from support.waiting import wait_for

SCRIPTS = Path(__file__).resolve().parent / "jobs"
WORKER = (sys.executable, SCRIPTS / "worker.py")
NOBODY = 65534
# For hundreds of attaches: a capture with no rows has no tables to write.
QUICK = ("--without", "metrics")


def built(name):
    path = BUILD / "tests/live" / name
    if not path.exists():
        pytest.skip(f"{name} was not built; run `scripts/setup.sh test`, then configure the build again")
    return path


def as_user(uid):
    return ("setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups")


def functions(process):
    return {function["function"] for function in process["top_python"]}


def reason(process, source):
    """Why a source could not start."""
    assert process["sources"][source]["state"] == "unavailable", process["sources"]
    return process["sources"][source]["reason"]


def assert_probe_ran(process):
    """Only the probe, from inside the job, says that it has no GPU."""
    assert "uses no GPU" in reason(process, "kernels")
    assert process["detach"]["state"] == "clean", process["detach"]


def assert_sampled(process):
    """For jobs/worker.py, which is in `main` whenever it is looked at."""
    assert process["sources"]["python"]["state"] == "on", process["sources"]
    assert "main" in functions(process)


def assert_unharmed(worker, pid=None):
    proc.assert_let_go(pid or worker.pid)
    assert worker.ask("6 * 7", "value") == "42"
    assert worker.finish() == 0, worker


def wait_for_samples(gputap, recording, count=1):
    """Until that many processes have Python samples on disk."""

    def sampled():
        processes = gputap.report(recording.folder)["processes"]
        return sum(bool(process["pid"] and process["top_python"]) for process in processes) >= count

    recording.wait_until_recording().child.wait_until(sampled, "it had sampled")
    return recording


def wait_until_asleep(job):
    wait_for(lambda: proc.state(job.pid) == "S", "the job to block")
    return job


class Hammer:
    """jobs/hammer, which checks its own results. Its rounds are counted in a file that both sides map."""

    def __init__(self, start_job, *activities, program="hammer", **options):
        # Not on disk, where a write that waits for the journal would hold up the job's every mmap.
        with open(os.memfd_create("board"), "r+b") as file:
            file.truncate(mmap.PAGESIZE)
            self._board = mmap.mmap(file.fileno(), 0)
            path = f"/proc/{os.getpid()}/fd/{file.fileno()}"
            self.child = start_job(built(program), path, *activities, **options)
        self.thread_count = len([name for name in activities if name != "storm"])
        self.pid = self.child.pid
        # Its threads never rest, and would take most of a small machine from the tests beside it.
        cores = sorted(os.sched_getaffinity(0))
        for tid in proc.threads(self.pid):
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(tid, cores[len(cores) // 2 :])
        self.assert_advances()

    def _rounds(self):
        return struct.unpack_from(f"{self.thread_count}Q", self._board, 8)

    def assert_advances(self):
        before = self._rounds()
        self.child.wait_until(
            lambda: all(now > then for now, then in zip(self._rounds(), before)), "every thread had advanced"
        )

    def assert_unharmed(self):
        self.assert_advances()
        proc.assert_let_go(self.pid)
        wait_for(lambda: len(proc.threads(self.pid)) == self.thread_count, "the probe's thread to end")
        self._board[0] = 1
        assert self.child.wait() == 0 and self.child.stderr == "", self.child
