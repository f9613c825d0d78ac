"""What `record --budget` costs a job, by the job's own log, and whether its bursts are a fair sample.

A job that is bound by its host drifts by more than the budget within a minute. So the fall in throughput is
taken in two parts, each against the nearest undisturbed time: that in the bursts, and that of what stays on
between them. The plain figure, against the time before and after the capture, is given too, and
the two must agree for a verdict.
"""

import statistics
import time
from collections.abc import Sequence
from dataclasses import replace

from harness.bench import Bench
from harness.errors import BenchError
from harness.job import Job
from harness.lineup import Lineup, Role
from harness.recorder import Capture, Gputap, ProcessReport
from harness.steps import Step
from harness.table import Row

BUDGET_PERCENT = 2
SHARE_LIMIT_POINTS = 2
TOP_KERNELS = 10
FULL_CAPTURE_MS = 2000
AROUND_S = 3
# A burst is switched on well before its first kept step, and off soon after its last.
LEAD_NS, TRAIL_NS = 450_000_000, 150_000_000
NEIGHBOUR_NS = 1_000_000_000
# So small a budget over so long a time that a capture which is ended at once is all rest.
RESTING_BUDGET, RESTING_MS = "0.01%", 100 * 3_600_000
RESTING_WINDOW_S = 0.5
RESTING_TURNS_A_ROUND = 4


def _mean_ns(steps: Sequence[Step]) -> float:
    if not steps:
        raise BenchError("the job logged no step where one was expected")
    return statistics.fmean(step.duration_ns for step in steps)


def _ending_in(steps: Sequence[Step], start_ns: int, end_ns: int) -> list[Step]:
    return [step for step in steps if start_ns < step.end_ns <= end_ns]


def _lost_in_bursts_ns(steps: Sequence[Step], bursts: Sequence[dict[str, int]]) -> float:
    """Attaching and detaching count as bursts."""
    windows: list[tuple[int, int]] = []
    for burst in bursts:
        start_ns = burst["start_ns"] - LEAD_NS
        if windows and start_ns <= windows[-1][1]:
            start_ns = windows.pop()[0]
        windows.append((start_ns, burst["end_ns"] + TRAIL_NS))
    calm = [step for step in steps if not any(start < step.end_ns <= end for start, end in windows)]
    lost_ns = 0.0
    for start_ns, end_ns in windows:
        usual_ns = _mean_ns(_ending_in(calm, start_ns - NEIGHBOUR_NS, end_ns + NEIGHBOUR_NS))
        lost_ns += sum(step.duration_ns - usual_ns for step in _ending_in(steps, start_ns, end_ns))
    return lost_ns


def _mean_window_ns(job: Job) -> float:
    """Not the median, which would miss a rare stall."""
    first = job.log.count()
    time.sleep(RESTING_WINDOW_S)
    return _mean_ns(job.log.since(first))


def _resting_percents(gputap: Gputap, job: Job, turns: int) -> list[float]:
    percents = []
    before_ns = _mean_window_ns(job)
    for _ in range(turns):
        with gputap.recording(job, RESTING_MS) as recording:
            recording.await_start()
            time.sleep(LEAD_NS / 1e9)  # attaching counts with the bursts
            during_ns = _mean_window_ns(job)
            recording.interrupt()
            recording.await_end()
        after_ns = _mean_window_ns(job)
        percents.append(100 * (1 - statistics.mean((before_ns, after_ns)) / during_ns))
        before_ns = after_ns
    return percents


def _throughput_row(name: str, capture: Capture, steps: Sequence[Step], resting: Sequence[float]) -> Row:
    budget = capture.report.budget
    if not budget or not budget["bursts"]:
        raise BenchError("no burst was recorded")
    start_ns, end_ns = capture.report.span_ns
    bursts = [
        {"start_ns": start_ns, "end_ns": start_ns},
        *budget["bursts"],
        {"start_ns": end_ns, "end_ns": end_ns},
    ]
    in_bursts = 100 * _lost_in_bursts_ns(steps, bursts) / (end_ns - start_ns)
    between, error = statistics.fmean(resting), statistics.stdev(resting) / len(resting) ** 0.5
    before_ns = _mean_ns(_ending_in(steps, 0, capture.launch_ns))
    after_ns = _mean_ns(_ending_in(steps, capture.exit_ns, steps[-1].end_ns))
    plain = 100 * (1 - statistics.mean((before_ns, after_ns)) / _mean_ns(_ending_in(steps, start_ns, end_ns)))
    verdicts = {in_bursts + between <= BUDGET_PERCENT, plain <= BUDGET_PERCENT}
    reported = 100 * budget["lost_ns"] / (end_ns - start_ns)
    kept = sum(burst["steps"] for burst in budget["bursts"])
    return Row(
        name,
        f"fall in throughput over {(end_ns - start_ns) / 1e9:.0f} s with --budget {BUDGET_PERCENT}%",
        f"{in_bursts + between:.2f}%: {in_bursts:.2f} in {len(budget['bursts'])} bursts (gputap says "
        f"{reported:.2f}) and {between:.2f} ± {error:.2f} between them; "
        f"{plain:.2f}% against the time around the capture; "
        f"{kept:,} of {budget['steps']:,} steps kept",
        f"≤ {BUDGET_PERCENT}%",
        verdicts.pop() if len(verdicts) == 1 else None,
        {Role.CONTROL.value: f"after over before {100 * (1 - before_ns / after_ns):+.2f}%"},
        {"in_bursts": in_bursts, "resting": resting, "plain": plain, "budget": budget},
    )


def _shares_row(name: str, full: ProcessReport, sampled: ProcessReport) -> Row:
    top = list(full.kernel_shares.items())[:TOP_KERNELS]
    apart = max(abs(share - sampled.kernel_shares.get(kernel, 0)) for kernel, share in top)
    return Row(
        name,
        f"shares of the {len(top)} largest kernels, with a budget and in a full capture",
        f"at most {apart:.2f} points apart",
        f"≤ {SHARE_LIMIT_POINTS} points",
        apart <= SHARE_LIMIT_POINTS,
        data={"full": full.kernel_shares, "budget": sampled.kernel_shares},
    )


def _measure(bench: Bench, lineup: Lineup) -> None:
    if not (step_at := lineup.workload.step_at):
        return
    job = lineup.job(Role.GPUTAP)
    options = (*bench.gputap.options, "--step-at", step_at, "--budget")
    sampling = replace(bench.gputap, options=(*options, f"{BUDGET_PERCENT}%"))
    resting = replace(bench.gputap, options=(*options, RESTING_BUDGET))
    with job.running():
        first = job.log.count()
        time.sleep(AROUND_S)
        capture = sampling.capture(job, int(1000 * bench.settings.budget_capture_s))
        time.sleep(AROUND_S)
        steps = job.log.since(first)
        if lineup.on_gpu:
            full = bench.gputap.capture(job, FULL_CAPTURE_MS)
            bench.table.add(_shares_row(lineup.name, full.report, capture.report))
        percents = _resting_percents(resting, job, RESTING_TURNS_A_ROUND * bench.settings.rounds)
    bench.table.add(_throughput_row(lineup.name, capture, steps, percents))


def run(bench: Bench) -> None:
    bench.one_at_a_time("budget", _measure)
