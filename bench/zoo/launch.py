"""Starts a job or its twin, and lets it run when its turn comes. jobs/pace.py is the other side."""

import ctypes
import json
import os
import runpy
import signal
import socket
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from harness.errors import BenchError, failure
from harness.workloads import JOBS_FOLDER as SHARED_JOBS_FOLDER
from zoo.catalogue import JOBS_FOLDER, Job

PR_SET_PDEATHSIG = 1
WARM_UP_DEADLINE_S = 90
TIMING_DEADLINE_S = 15
POLL_S = 0.01


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def _become(job: Job, settings: dict[str, str], log: Path) -> NoReturn:
    try:
        # A stopped job must not outlive the runner, and keep the card's memory.
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        os.setpgid(0, 0)
        output = os.open(log, os.O_WRONLY | os.O_APPEND)
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.environ.update(settings)
        # gputap reads a rank from the environment that its process began with.
        if job.ranks > 1 or not job.uses_torch:
            os.environ["PYTHONPATH"] = str(SHARED_JOBS_FOLDER)
            os.execv(sys.executable, [sys.executable, str(job.path)])
        sys.path[:0] = [str(JOBS_FOLDER), str(SHARED_JOBS_FOLDER)]
        runpy.run_path(str(job.path), run_name="__main__")
    except BaseException:
        traceback.print_exc()
    os._exit(1)


class Run:
    """A job's processes. They warm up at once, and then stop themselves until `time_steps`."""

    def __init__(self, job: Job, variant: str, scratch: Path) -> None:
        self.job, self.variant = job, variant
        self.folder = scratch / f"{job.name}-{variant}"
        self.folder.mkdir()
        self._log = self.folder / "log"
        self._log.touch()
        self._deadline = time.monotonic() + WARM_UP_DEADLINE_S
        settings = {
            "ZOO_VARIANT": variant,
            "ZOO_FOLDER": str(self.folder),
            "ZOO_PERIOD": str(job.period),
            "ZOO_WARM_UP_STEPS": str(job.warm_up_steps),
        }
        if job.ranks > 1:
            settings |= {"WORLD_SIZE": str(job.ranks), "MASTER_ADDR": "127.0.0.1"}
            settings["MASTER_PORT"] = str(_free_port())
        self.pids = [
            os.fork() or _become(job, settings | ({"RANK": str(rank)} if job.ranks > 1 else {}), self._log)
            for rank in range(job.ranks)
        ]

    def await_warm(self) -> None:
        self._wait_until("warm up", lambda: all(self._has(pid, os.WSTOPPED) for pid in self.pids))

    def time_steps(self) -> list[float]:
        """The mean step of each block, in nanoseconds. The job goes on running."""
        self._deadline = time.monotonic() + TIMING_DEADLINE_S
        self._signal(signal.SIGCONT)
        times = self.folder / "times.json"
        self._wait_until("time its steps", times.exists)
        return list(json.loads(times.read_text()))

    def end(self) -> None:
        self._signal(signal.SIGKILL)
        while self.pids:
            os.waitpid(self.pids.pop(), 0)

    def _signal(self, number: int) -> None:
        for pid in self.pids:
            with suppress(ProcessLookupError):
                os.killpg(pid, number)

    @staticmethod
    def _has(pid: int, state: int) -> bool:
        return os.waitid(os.P_PID, pid, state | os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None

    def _wait_until(self, goal: str, condition: Callable[[], bool]) -> None:
        while not condition() and time.monotonic() < self._deadline and not self._has_ended():
            time.sleep(POLL_S)
        if self._has_ended():
            raise failure(f"it ended before it could {goal}", self._log)
        if not condition():
            raise BenchError(f"it did not {goal} in time")

    def _has_ended(self) -> bool:
        return any(self._has(pid, os.WEXITED) for pid in self.pids)
