"""What `gputap watch` costs a job, finely enough to show half a percent.

Two copies of the job take short turns on one core, one watched and one not. They swap roles after each round,
so that what sets them apart cancels out. The watch is suspended during the other's turns, as its calls into
the driver would slow both.

Short steps are too noisy for means, so there the turns are medians. Those hide a cost that comes once a
second, which is measured apart and added: one job runs on while the watch is suspended for every other few
steps. All that the watch does at intervals then falls into the steps between.
"""

import json
import math
import os
import signal
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from harness.bench import Bench
from harness.errors import BenchError
from harness.job import Job
from harness.lineup import Lineup, Role
from harness.pairing import SLOW_STEP_NS, on_one_core, turn_steps
from harness.table import MIB, Row

LIMIT_PERCENT = 0.5
ROUND_S = 1.5
SETTLE_S = 0.4
DEADLINE_S = 30
LEAST_ROUNDS = 6
LEAST_S = 5
HALF_CYCLE = 3
BATCH = 10
POLL_S = 0.0002
STEP_AT = {"train": (), "eager": ("--step-at", "decoding:Decoding.step")}
CPU_STEP_AT = ("--step-at", "protocol:_Lane._checked_step")

Average = Callable[[Sequence[float]], float]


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


class Estimate(NamedTuple):
    percent: float
    margin: float  # of 95 %

    def __str__(self) -> str:
        return f"{self.percent:+.2f}% ± {self.margin:.2f}"


def _estimate(*groups: Sequence[float]) -> Estimate:
    """The mean of the groups' means."""
    error = math.sqrt(sum(statistics.variance(group) / len(group) for group in groups)) / len(groups)
    freedom = sum(len(group) - 1 for group in groups)
    # Student's quantile, to within 2 % from four degrees of freedom.
    return Estimate(statistics.fmean(map(statistics.fmean, groups)), (1.96 + 2.4 / (freedom - 1)) * error)


def _round_percent(watch: Watch, watched: Job, other: Job, average: Average) -> float:
    logs = []
    until = time.monotonic() + ROUND_S
    while time.monotonic() < until:
        watched_ns = average([step.duration_ns for step in turn_steps(watched)])
        watch.process.send_signal(signal.SIGSTOP)
        logs.append(math.log(watched_ns / average([step.duration_ns for step in turn_steps(other)])))
        watch.process.send_signal(signal.SIGCONT)
    return 100 * average(logs)


def _interval_percents(watch: Watch, job: Job, seconds: float) -> list[float]:
    """For each cycle: what its first half took longer than the halves around it, as a share of the cycle."""
    until = time.monotonic() + seconds
    with job.running():
        count = first = job.log.count()
        while time.monotonic() < until:
            # A call into the driver may outlast the signal, so it comes a step early.
            for number, steps in (signal.SIGCONT, HALF_CYCLE - 1), (signal.SIGSTOP, HALF_CYCLE + 1):
                watch.process.send_signal(number)
                count += steps
                while job.log.count() < count:
                    job.check_alive()
                    time.sleep(POLL_S)
    watch.process.send_signal(signal.SIGCONT)
    durations = [step.duration_ns for step in job.log.since(first)[: count - first]]
    halves = [sum(durations[at : at + HALF_CYCLE]) for at in range(0, len(durations), HALF_CYCLE)]
    cycle_ns = 2 * statistics.fmean(halves[1::2])
    return [
        100 * (halves[i] - (halves[i - 1] + halves[i + 1]) / 2) / cycle_ns for i in range(2, len(halves), 2)
    ]


def _footprint_row(name: str, watch: Watch, job: Job) -> Row:
    """It also shows that the watch does follow the job's steps."""
    began, (began_cpu_s, _) = time.monotonic(), watch.footprint()
    with job.running():
        watch.wait_for("steady")
        time.sleep(max(0, began + 2 - time.monotonic()))
    cpu_s, rss_bytes = watch.footprint()
    percent = 100 * (cpu_s - began_cpu_s) / (time.monotonic() - began)
    return Row(name, "watch's own use", f"{percent:.1f}% of a core, {rss_bytes / MIB:.0f} MiB")


def _measure(bench: Bench, lineup: Lineup) -> None:
    options = CPU_STEP_AT if lineup.workload.kind == "python" else STEP_AT.get(lineup.name)
    if options is None:
        return
    jobs = [lineup.job(Role.GPUTAP), lineup.job(Role.CONTROL)]
    is_short = turn_steps(jobs[0])[-1].duration_ns < SLOW_STEP_NS
    seconds = max(LEAST_S, bench.settings.watch_s / (2 if is_short else 1))
    rounds: list[float] = []
    with on_one_core(*jobs):
        with watching(bench.gputap.program, jobs[0], (*options, "--for", "1s", "--on", "stall")) as watch:
            bench.table.add(_footprint_row(lineup.name, watch, jobs[0]))
            cycles = _interval_percents(watch, jobs[0], seconds) if is_short else []
        until = time.monotonic() + seconds
        while time.monotonic() < until or len(rounds) < LEAST_ROUNDS or len(rounds) % 2:
            with watching(bench.gputap.program, jobs[0], options) as watch:
                average: Average = statistics.median if is_short else statistics.fmean
                rounds.append(_round_percent(watch, jobs[0], jobs[1], average))
            jobs.reverse()
    cost = _estimate(rounds[::2], rounds[1::2])
    text = f"{cost} in {len(rounds)} rounds"
    if cycles:
        # Neighbours share a half, so the margin comes from batches of them.
        batches = range(0, len(cycles) - BATCH + 1, BATCH)
        apart = _estimate([statistics.fmean(cycles[at : at + BATCH]) for at in batches])
        cost = Estimate(cost.percent + apart.percent, math.hypot(cost.margin, apart.margin))
        text = f"{cost}: {text}, and {apart} at intervals"
    met = cost.percent < LIMIT_PERCENT if abs(cost.percent - LIMIT_PERCENT) > cost.margin else None
    data = {"rounds": rounds, "cycles": cycles}
    bench.table.add(Row(lineup.name, "slower under watch", text, f"≤ {LIMIT_PERCENT}%", met, data=data))


def run(bench: Bench) -> None:
    bench.one_at_a_time("watch", _measure)
