"""Records jobs and their twins by attaching: they warm up together, and then run one at a time."""

import importlib
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from harness.errors import BenchError, failure
from harness.workloads import find_gpu
from zoo.catalogue import VARIANTS, Job
from zoo.launch import POLL_S, Run
from zoo.profiles import describe, drop_summaries

# Each takes up to 5 GiB of the card's memory.
JOBS_AT_ONCE = 7
CAPTURE_DEADLINE_S = 20


class Recorder:
    """A `gputap record`, which writes its profile while the next job runs."""

    def __init__(self, gputap: Path, run: Run, profile: Path) -> None:
        self.run, self._profile, self._log = run, profile, run.folder / "record.log"
        pids = ",".join(map(str, run.pids))
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [gputap, "record", "-p", pids, "-o", profile, *run.job.options.split()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=log,
            )

    def await_detach(self) -> None:
        deadline = time.monotonic() + CAPTURE_DEADLINE_S
        while self._process.poll() is None and b"Writing the profile" not in self._log.read_bytes():
            if time.monotonic() > deadline:
                self._process.kill()
            time.sleep(POLL_S)

    def finish(self) -> None:
        if self._process.wait():
            raise failure(f"gputap exited with status {self._process.returncode}", self._log)
        drop_summaries(self._profile)
        if self.run.job.alter:
            self.run.job.alter(Path(shutil.copytree(self._profile, self._profile.with_name("faulty"))))


class Session:
    def __init__(self, gputap: Path, output: Path) -> None:
        self.failures = 0
        self._gputap, self._output = gputap, output
        self._machine = find_gpu() or "no GPU"
        self._started = time.monotonic()

    def record(self, jobs: Sequence[Job]) -> None:
        if any(job.uses_torch and job.ranks == 1 for job in jobs):
            # Once for all forked jobs. Every optimizer imports this module, and PyTorch with it.
            importlib.import_module("torch._dynamo")
        for first in range(0, len(jobs), JOBS_AT_ONCE):
            self._record_together(jobs[first : first + JOBS_AT_ONCE])

    def _record_together(self, jobs: Sequence[Job]) -> None:
        with tempfile.TemporaryDirectory(prefix="zoo-") as scratch, ExitStack() as ending:
            runs = []
            for job in jobs:
                self._begin_folder(job)
                for variant in ("healthy",) if job.alter else VARIANTS:
                    runs.append(Run(job, variant, Path(scratch)))
                    ending.callback(runs[-1].end)
            for run in runs:
                with self._surviving(run):
                    run.await_warm()
            recorders = [recorder for run in runs if run.pids and (recorder := self._take_turn(run))]
            for recorder in recorders:
                with self._surviving(recorder.run):
                    recorder.finish()

    def _begin_folder(self, job: Job) -> None:
        folder = self._output / job.name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        facts = {name: getattr(job, name) for name in ("rule", "fault", "fix", "options")}
        facts |= {"altered": job.alter is not None, "file": job.path.name, "lines": job.marked_lines}
        describe(folder, facts | {"machine": self._machine})

    def _take_turn(self, run: Run) -> Recorder | None:
        folder = self._output / run.job.name
        with self._surviving(run):
            step_ns = run.time_steps()
            describe(folder, {f"{run.variant}_step_ns": step_ns})
            self._note(run, f"{sum(step_ns) / len(step_ns) / 1e6:.2f} ms a step")
            recorder = Recorder(self._gputap, run, folder / run.variant)
            recorder.await_detach()
            run.end()
            return recorder
        return None

    @contextmanager
    def _surviving(self, run: Run) -> Iterator[None]:
        try:
            yield
        except BenchError as error:
            self.failures += 1
            self._note(run, str(error))
            run.end()

    def _note(self, run: Run, text: str) -> None:
        elapsed = time.monotonic() - self._started
        print(f"[{elapsed:4.0f} s] {run.job.name}, {run.variant}: {text}", file=sys.stderr, flush=True)
