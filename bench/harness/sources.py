"""What each preset and each source costs a job, beside torch.profiler.

A cost is over the windows just before and after the capture, since the machine drifts by more than most
sources cost. A lasting slowdown would hide there, so the time after detach is over that before any profiler.
"""

import statistics
from collections import Counter
from dataclasses import dataclass, field, replace

from harness.bench import Bench
from harness.job import Job
from harness.lineup import Lineup, Role
from harness.steps import typical_ns
from harness.table import Row
from harness.timing import AFTER_LIMIT, ratio_text
from harness.trials import EDGE_NS, measure_window
from harness.workloads import PRESETS

CAPTURE_MS = 1000
BASELINE_WINDOWS = 3


@dataclass
class Cost:
    """A figure for each round."""

    during: list[float] = field(default_factory=list)
    after_ns: list[float] = field(default_factory=list)
    events: int = 0
    dropped: Counter[str] = field(default_factory=Counter)


def _options(choice: str) -> tuple[str, ...]:
    return ("--preset" if choice in PRESETS else "--only", choice)


def _baseline_ns(job: Job) -> float:
    if job.baseline_step_ns is None:
        with job.running():
            job.baseline_step_ns = statistics.median(measure_window(job) for _ in range(BASELINE_WINDOWS))
    return job.baseline_step_ns


def _measure_round(bench: Bench, job: Job, costs: dict[str, Cost]) -> None:
    with job.running():
        before_ns = measure_window(job)
        for choice, cost in costs.items():
            first = job.log.count()
            capture = replace(bench.gputap, options=_options(choice)).capture(job, CAPTURE_MS)
            after_ns = measure_window(job)
            sources = capture.report.sources
            # A source that found nothing to record has still looked, for as long as the capture ran.
            on_ns, off_ns = capture.report.all_on_ns or capture.report.span_ns
            during_ns = typical_ns(job.log.since(first), on_ns + EDGE_NS // 2, off_ns - EDGE_NS // 2)
            cost.during.append(during_ns / statistics.mean((before_ns, after_ns)))
            cost.after_ns.append(after_ns)
            cost.events = sum(source["events"] for source in sources.values())
            cost.dropped += Counter({name: source["dropped"] for name, source in sources.items()})
            before_ns = after_ns


def _measure_torch(job: Job, command: str) -> tuple[float, float]:
    """While recording, and afterwards."""
    baseline_ns = _baseline_ns(job)
    with job.running():
        job.ask(command)
        during_ns = measure_window(job)
        job.ask("torch-stop")
        return during_ns / baseline_ns, measure_window(job) / baseline_ns


def _measure(bench: Bench, lineup: Lineup) -> None:
    limits = lineup.workload.preset_limits
    if lineup.on_gpu and not limits:
        return
    job, control = lineup.job(Role.GPUTAP), lineup.job(Role.CONTROL)
    baseline_ns, control_baseline_ns = _baseline_ns(job), _baseline_ns(control)
    costs = {choice: Cost() for choice in bench.settings.choices}
    control_ns = []
    for _ in range(bench.settings.rounds):
        _measure_round(bench, job, costs)
        with control.running():
            control_ns.append(measure_window(control))
    peer = {}
    if Role.TORCH in lineup.jobs:
        plain, after = _measure_torch(lineup.job(Role.TORCH), "torch-start")
        detailed, _ = _measure_torch(lineup.job(Role.TORCH), "torch-start with-stacks-and-shapes")
        peer = {"default": f"×{plain:.3f}", "full": f"×{detailed:.3f}", "after": f"×{after:.3f}"}
    for choice, cost in costs.items():
        limit = limits[PRESETS.index(choice)] if limits and lineup.on_gpu and choice in PRESETS else None
        dropped = ", ".join(f"{count:,} of {name}" for name, count in cost.dropped.items())
        bench.table.add(
            Row(
                lineup.name,
                f"step time with {choice}" + ("" if choice in PRESETS else " alone"),
                f"{ratio_text(cost.during, 1)}; {cost.events:,} events a second, dropped: {dropped or 'none'}",
                f"≤ ×{limit}" if limit else "",
                statistics.median(cost.during) <= limit if limit else None,
                {Role.TORCH.value: peer.get(choice, "")},
                {"ratios": cost.during},
            )
        )
    for choice in [choice for choice in costs if choice in PRESETS]:
        bench.table.add(
            Row(
                lineup.name,
                f"step time after {choice}",
                ratio_text(costs[choice].after_ns, baseline_ns),
                f"≤ ×{AFTER_LIMIT}",
                statistics.median(costs[choice].after_ns) / baseline_ns <= AFTER_LIMIT,
                {
                    Role.TORCH.value: peer.get("after", ""),
                    Role.CONTROL.value: ratio_text(control_ns, control_baseline_ns),
                },
                {"after_ns": costs[choice].after_ns, "baseline_ns": baseline_ns},
            )
        )


def run(bench: Bench) -> None:
    bench.one_at_a_time("sources", _measure)
