"""What `gputap watch` costs a job, finely enough to show half a percent.

Two copies of the job take short turns on one core, one watched and one not. They swap roles after each round,
so that what sets them apart cancels out. The watch is suspended during the other's turns, as its calls into
the driver would slow both. A turn is a mean, since a median would hide a cost that comes once a second.
"""

import json
import math
import os
import signal
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.bench import Bench
from harness.errors import BenchError
from harness.job import Job
from harness.lineup import Lineup, Role
from harness.pairing import on_one_core, turn_steps
from harness.table import MIB, Row

LIMIT_PERCENT = 0.5
ROUND_S = 1.5
SETTLE_S = 0.3
DEADLINE_S = 30
LEAST_ROUNDS = 6
STEP_AT = {"train": (), "eager": ("--step-at", "decoding:Decoding.step")}
CPU_STEP_AT = ("--step-at", "protocol:_Lane._checked_step")


class Watch:
    def __init__(self, program: Path, job: Job, options: tuple[str, ...]) -> None:
        self._log = job.scratch / "watch.log"
        command = [str(program), "watch", "--json", f"-p{job.pid}", f"-o{job.scratch}/watch", *options]
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(command, stdout=log)

    def events(self) -> set[str]:
        return {json.loads(line)["event"] for line in self._log.read_text().split("\n")[:-1]}

    def wait_for(self, event: str) -> None:
        deadline = time.monotonic() + DEADLINE_S
        while event not in self.events():
            if time.monotonic() > deadline or self.process.poll() is not None:
                raise BenchError(f"watch never said {event}\n{self._log.read_text()}")
            time.sleep(0.01)

    def footprint(self) -> tuple[float, int]:
        """Its seconds of CPU, and its resident bytes."""
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        ticks = int(fields[11]) + int(fields[12])
        return ticks / os.sysconf("SC_CLK_TCK"), int(fields[21]) * os.sysconf("SC_PAGESIZE")


@contextmanager
def watching(program: Path, job: Job, options: tuple[str, ...]) -> Iterator[Watch]:
    watch = Watch(program, job, options)
    try:
        with job.running():
            watch.wait_for("watching")
            time.sleep(SETTLE_S)
        yield watch
        if trouble := watch.events() - {"watching", "steady"}:
            raise BenchError(f"watch was not at rest: {', '.join(trouble)}")
    finally:
        watch.process.send_signal(signal.SIGCONT)
        watch.process.terminate()
        watch.process.wait(DEADLINE_S)


def _turn_ns(job: Job) -> float:
    return statistics.fmean(step.duration_ns for step in turn_steps(job))


def _round_percent(watch: Watch, watched: Job, other: Job) -> float:
    logs = []
    until = time.monotonic() + ROUND_S
    while time.monotonic() < until:
        watched_ns = _turn_ns(watched)
        watch.process.send_signal(signal.SIGSTOP)
        logs.append(math.log(watched_ns / _turn_ns(other)))
        watch.process.send_signal(signal.SIGCONT)
    return 100 * statistics.fmean(logs)


def _footprint_row(name: str, watch: Watch, job: Job) -> Row:
    """It also shows that the watch does follow the job's steps."""
    began, (began_cpu_s, _) = time.monotonic(), watch.footprint()
    with job.running():
        watch.wait_for("steady")
        time.sleep(max(0, began + 2 - time.monotonic()))
    cpu_s, rss_bytes = watch.footprint()
    percent = 100 * (cpu_s - began_cpu_s) / (time.monotonic() - began)
    return Row(name, "watch's own use", f"{percent:.1f}% of a core, {rss_bytes / MIB:.0f} MiB")


def _cost_row(name: str, percents: list[float]) -> Row:
    halves = percents[::2], percents[1::2]
    mean = statistics.fmean(percents)
    error = math.sqrt(sum(statistics.variance(half) / len(half) for half in halves)) / 2
    # Student's quantile for 95 %, to within 2 % from four degrees of freedom.
    margin = (1.96 + 2.4 / (len(percents) - 3)) * error
    is_decided = abs(mean - LIMIT_PERCENT) > margin
    return Row(
        name,
        "slower under watch",
        f"{mean:+.2f}% ± {margin:.2f} (95%, {len(percents)} rounds)",
        f"≤ {LIMIT_PERCENT}%",
        mean < LIMIT_PERCENT if is_decided else None,
        data={"percents": percents},
    )


def _measure(bench: Bench, lineup: Lineup) -> None:
    options = CPU_STEP_AT if lineup.workload.kind == "python" else STEP_AT.get(lineup.name)
    if options is None:
        return
    jobs = [lineup.job(Role.GPUTAP), lineup.job(Role.CONTROL)]
    with watching(bench.gputap.program, jobs[0], (*options, "--for", "1s", "--on", "stall")) as watch:
        bench.table.add(_footprint_row(lineup.name, watch, jobs[0]))
    percents: list[float] = []
    until = time.monotonic() + bench.settings.watch_s
    with on_one_core(*jobs):
        while time.monotonic() < until or len(percents) < LEAST_ROUNDS or len(percents) % 2:
            with watching(bench.gputap.program, jobs[0], options) as watch:
                percents.append(_round_percent(watch, *jobs))
            jobs.reverse()
    bench.table.add(_cost_row(lineup.name, percents))


def run(bench: Bench) -> None:
    bench.one_at_a_time("watch", _measure)
