"""One running benchmark job, driven through the protocol in jobs/protocol.py. Every wait has a deadline."""

import os
import queue
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from harness.errors import BenchError, failure
from harness.steps import StepLog

READY_DEADLINE_S = 150
ANSWER_DEADLINE_S = 30
STEP_DEADLINE_S = 15


class Footprint(NamedTuple):
    rss_bytes: int
    threads: int
    descriptors: int


class Job:
    def __init__(
        self, name: str, command: Sequence[str], variables: Mapping[str, str], scratch: Path
    ) -> None:
        self.name = name
        self.scratch = Path(tempfile.mkdtemp(dir=scratch))
        self.log = StepLog(self.scratch / "steps")
        self.fresh = Footprint(0, 0, 0)
        self.peak_rss_bytes = 0
        # Set once a failure has been raised for it, so that each death is reported, and only once.
        self.lost = False
        self.baseline_step_ns: float | None = None
        self._stderr = self.scratch / "stderr"
        with self._stderr.open("wb") as stderr:
            self._process = subprocess.Popen(
                [*command, "--paused", "--step-log", str(self.log.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                env={**os.environ, **variables},
                bufsize=0,
            )
        self.pid = self._process.pid
        self._lines: queue.SimpleQueue[list[str] | None] = queue.SimpleQueue()
        threading.Thread(target=self._read_lines, daemon=True).start()

    def warm_up(self) -> None:
        """Waits until the job is ready and each of its threads has run, then notes its footprint."""
        self._expect("ready", "its start", READY_DEADLINE_S)
        self.ask("burst 4", READY_DEADLINE_S)
        self.fresh = self.footprint()

    def ask(self, command: str, deadline_s: float = ANSWER_DEADLINE_S) -> list[str]:
        assert self._process.stdin
        self.check_alive()
        with suppress(BrokenPipeError):
            self._process.stdin.write(f"{command}\n".encode())
        return self._expect("ok", f"`{command}`", deadline_s)

    @contextmanager
    def running(self) -> Iterator[None]:
        self.ask("resume")
        try:
            self.await_steps(1)
            yield
        finally:
            if not self.lost:
                self.ask("pause")

    def await_steps(self, count: int) -> None:
        wanted = self.log.count() + count
        deadline = time.monotonic() + STEP_DEADLINE_S
        while self.log.count() < wanted:
            self.check_alive()
            if time.monotonic() > deadline:
                raise self._lose(f"made no progress for {STEP_DEADLINE_S} s")
            time.sleep(0.005)

    def check_alive(self) -> None:
        if self.lost:
            raise BenchError(f"{self.name} was lost")
        if self._process.poll() is not None:
            raise self._lose(f"died with status {self._process.returncode}")

    def footprint(self) -> Footprint:
        self.check_alive()
        folder = Path("/proc", str(self.pid))
        try:
            return Footprint(
                self.sample_rss(), len(os.listdir(folder / "task")), len(os.listdir(folder / "fd"))
            )
        except OSError as error:
            raise self._lose(f"cannot be inspected: {error}") from error

    def sample_rss(self) -> int:
        """Also keeps the peak. A job that has ended has none."""
        try:
            pages = int(Path(f"/proc/{self.pid}/statm").read_text().split()[1])
        except OSError:
            return 0
        rss_bytes = pages * os.sysconf("SC_PAGESIZE")
        self.peak_rss_bytes = max(self.peak_rss_bytes, rss_bytes)
        return rss_bytes

    def mapped_library(self, prefix: str) -> str | None:
        self.check_alive()
        paths = (
            line.split(maxsplit=5)[-1] for line in Path(f"/proc/{self.pid}/maps").read_text().splitlines()
        )
        return next((path for path in paths if Path(path).name.startswith(prefix)), None)

    def finish(self) -> None:
        """Lets the job end by itself, which it must do with status 0."""
        assert self._process.stdin
        self._process.stdin.close()
        try:
            status = self._process.wait(ANSWER_DEADLINE_S)
        except subprocess.TimeoutExpired:
            raise self._lose(f"did not exit in {ANSWER_DEADLINE_S} s") from None
        if status:
            raise self._lose(f"exited with status {status}")

    def kill(self) -> None:
        self._process.kill()

    def reap(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(ANSWER_DEADLINE_S)

    def _read_lines(self) -> None:
        assert self._process.stdout
        for line in self._process.stdout:
            self._lines.put(line.decode(errors="replace").split())
        self._lines.put(None)

    def _expect(self, word: str, occasion: str, deadline_s: float) -> list[str]:
        """Skips whatever else the job's libraries print."""
        deadline = time.monotonic() + deadline_s
        while True:
            try:
                words = self._lines.get(timeout=max(0, deadline - time.monotonic()))
            except queue.Empty:
                raise self._lose(f"did not finish {occasion} in {deadline_s:g} s") from None
            if words is None:
                self.reap()
                raise self._lose(f"died with status {self._process.returncode}")
            if words[:1] == [word]:
                return words[1:]

    def _lose(self, reason: str) -> BenchError:
        """A hung job is ended, so that it takes no GPU time from the next measurement."""
        self.lost = True
        self.kill()
        self.reap()
        return failure(f"{self.name} {reason}", self._stderr)
