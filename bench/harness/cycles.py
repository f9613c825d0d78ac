"""Many short captures of jobs that never rest. The jobs check their own outputs, and die on a wrong one."""

import time
from collections import Counter
from dataclasses import asdict, dataclass, field

from harness.bench import Bench
from harness.job import Footprint, Job
from harness.lineup import Lineup, Role
from harness.recorder import ProcessReport
from harness.table import MIB, Row
from harness.timing import AFTER_LIMIT, ratio, ratio_text
from harness.trials import measure_window

CAPTURE_MS = 100


@dataclass
class Tally:
    survived: int = 0
    empty: int = 0
    with_drops: int = 0
    # The states and notes of detaches that left something behind, one for each.
    unclean: list[str] = field(default_factory=list)
    # Why sources that the job should have had were not on.
    missing_sources: list[str] = field(default_factory=list)

    def add(self, report: ProcessReport, on_gpu: bool) -> None:
        self.survived += 1
        self.empty += not report.events(on_gpu)
        self.with_drops += report.gpu_dropped > 0
        state = report.detach["state"]
        if state != "clean" and (on_gpu or state != "not_needed"):
            self.unclean.append(f"{state}: {report.detach.get('note')}")
        source = report.sources["kernels" if on_gpu else "python"]
        if source["state"] != "on":
            self.missing_sources.append(str(source.get("reason")))


def _survival_row(lineup: Lineup, tally: Tally, wanted: int) -> Row:
    text = (
        f"{tally.survived}; {len(tally.unclean)} detaches not clean, "
        f"{len(tally.missing_sources)} did not start, {tally.empty} empty, {tally.with_drops} with drops"
    )
    # A cycle in which the source never came on has put the job to no test.
    met = tally.survived - len(tally.missing_sources) >= wanted
    return Row(lineup.name, "cycles survived with equal outputs", text, str(wanted), met, data=asdict(tally))


def _growth_row(lineup: Lineup, first: Footprint, last: Footprint) -> Row:
    text = (
        f"{(last.rss_bytes - first.rss_bytes) / MIB:+.1f} MiB; threads {first.threads} to {last.threads}; "
        f"descriptors {first.descriptors} to {last.descriptors}"
    )
    data = {"first": first._asdict(), "last": last._asdict()}
    return Row(lineup.name, "job's growth from the first cycle to the last", text, data=data)


def _cycle(bench: Bench, job: Job) -> ProcessReport:
    report = bench.gputap.capture(job, CAPTURE_MS).report
    # The cycle counts once the job has checked another output.
    job.await_steps(1)
    return report


def _survive(bench: Bench, lineup: Lineup) -> None:
    job, tally, wanted = lineup.job(Role.GPUTAP), Tally(), bench.settings.cycles
    deadline = time.monotonic() + bench.settings.cycles_deadline_s
    footprints = []
    try:
        with job.running():
            while tally.survived < wanted and time.monotonic() < deadline:
                tally.add(_cycle(bench, job), lineup.on_gpu)
                footprints.append(job.footprint())
    finally:
        bench.table.add(_survival_row(lineup, tally, wanted))
        for note, count in Counter(tally.unclean + tally.missing_sources).most_common(3):
            bench.table.note(f"{lineup.name}, in {count} cycles: {note}")
    if tally.survived < wanted:
        bench.table.note(f"{lineup.name}: the time for cycles ran out; raise --cycles-deadline")
    bench.table.add(_growth_row(lineup, footprints[0], footprints[-1]))


def _time_afterwards(bench: Bench, lineup: Lineup) -> None:
    """Only for processes whose step time the timing part took before any capture."""
    baselines_ns = {
        role: job.baseline_step_ns
        for role in (Role.GPUTAP, Role.CONTROL)
        if (job := lineup.jobs.get(role)) and not job.lost and job.baseline_step_ns
    }
    if Role.GPUTAP not in baselines_ns:
        return
    windows_ns: dict[Role, list[float]] = {role: [] for role in baselines_ns}
    for _ in range(bench.settings.rounds):
        for role, windows in windows_ns.items():
            with lineup.jobs[role].running():
                windows.append(measure_window(lineup.jobs[role]))
    cells = {role.value: ratio_text(windows, baselines_ns[role]) for role, windows in windows_ns.items()}
    met = ratio(windows_ns[Role.GPUTAP], baselines_ns[Role.GPUTAP]) <= AFTER_LIMIT
    data = {role.value: windows for role, windows in windows_ns.items()}
    text = cells.pop(Role.GPUTAP.value)
    bench.table.add(
        Row(lineup.name, "step time after all cycles", text, f"≤ ×{AFTER_LIMIT}", met, cells, data)
    )


def run(bench: Bench) -> None:
    bench.all_at_once("cycles", _survive)
    bench.one_at_a_time("step time after all cycles", _time_afterwards)
