"""What recording costs beyond the floor, which is CUPTI's tracing of kernels with nothing done with them.

Both take short turns in one process, each between two windows with neither.
"""

import statistics

from harness import bare_cupti
from harness.bench import Bench
from harness.job import Job
from harness.lineup import Lineup, Role
from harness.table import Row
from harness.timing import ratio_text
from harness.trials import measure_capture, measure_window

CAPTURE_MS = 500
TURNS_A_ROUND = 4


def _floor_ns(job: Job) -> float:
    bare_cupti.start(job, job)
    step_ns = measure_window(job)
    bare_cupti.stop(job)
    return step_ns


def _measure(bench: Bench, lineup: Lineup) -> None:
    if not lineup.on_gpu or (limit := lineup.workload.floor_limit) is None:
        return
    job = lineup.job(Role.GPUTAP)
    ours, floors = [], []
    with job.running():
        before_ns = measure_window(job)
        for _ in range(TURNS_A_ROUND * bench.settings.rounds):
            capture, recording_ns = measure_capture(bench.gputap, job, CAPTURE_MS)
            capture.report.require_events(on_gpu=True)
            between_ns, floor_ns, after_ns = measure_window(job), _floor_ns(job), measure_window(job)
            ours.append(recording_ns / statistics.mean((before_ns, between_ns)))
            floors.append(floor_ns / statistics.mean((between_ns, after_ns)))
            before_ns = after_ns
    points = 100 * (statistics.median(ours) - statistics.median(floors))
    bench.table.add(
        Row(
            lineup.name,
            "step time over CUPTI's tracing of kernels alone",
            f"{points:+.1f} points, at {ratio_text(ours, 1)}",
            f"≤ {limit:g} points",
            points <= limit,
            {Role.CONTROL.value: f"CUPTI alone {ratio_text(floors, 1)}"},
            {"ratios": ours, "floor_ratios": floors},
        )
    )


def run(bench: Bench) -> None:
    bench.one_at_a_time("floor", _measure)
