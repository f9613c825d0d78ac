"""What recording costs a job, one process at a time.

Every ratio is over the same process's step time before any profiler touched it. A later baseline would hide a
slowdown that stays. Rounds take the processes in turn, so that the machine's drift reaches them all.
"""

import shutil
import statistics
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from harness.bench import Bench
from harness.errors import BenchError
from harness.lineup import Lineup, Role
from harness.memory import recorder_memory_row
from harness.table import Row
from harness.trials import GputapTrial, TorchTrial, Trial

AFTER_LIMIT = 1.01
STALL_LIMIT_MS = 25
REPORT_LIMIT_S = 3
KEPT_PROFILE_MS = 300
CLAIMED_PAUSES = {
    "load": "load_pause_ns",
    "start": "start_pause_ns",
    "stop": "stop_pause_ns",
    "drain": "drain_ns",
}


def ratio(windows_ns: Sequence[float], baseline_ns: float) -> float:
    return statistics.median(windows_ns) / baseline_ns


def ratio_text(windows_ns: Sequence[float], baseline_ns: float) -> str:
    """The median, then the least and greatest window."""
    text = f"×{ratio(windows_ns, baseline_ns):.3f}"
    if len(windows_ns) == 1:
        return text
    return f"{text} ({min(windows_ns) / baseline_ns:.3f}–{max(windows_ns) / baseline_ns:.3f})"


def _milliseconds_text(windows_ns: Sequence[float]) -> str:
    low, middle, high = (pick(windows_ns) / 1e6 for pick in (min, statistics.median, max))
    return f"{middle:.3f} ms ({low:.3f}–{high:.3f})"


def _stall_text(stalls_ns: Sequence[float]) -> str:
    text = f"{max(stalls_ns) / 1e6:.1f} ms"
    return text if len(stalls_ns) == 1 else f"{text} (least {min(stalls_ns) / 1e6:.1f})"


class _Comparison:
    """Turns finished trials into rows."""

    def __init__(self, lineup: Lineup, subject: GputapTrial, peers: dict[Role, Trial]) -> None:
        self._lineup, self._subject, self._peers = lineup, subject, peers

    def rows(self) -> list[Row]:
        subject, name = self._subject, self._lineup.name
        after = ratio(subject.after_ns, subject.baseline_ns)
        stop_met = max(subject.stop_stalls_ns) <= STALL_LIMIT_MS * 1e6
        delay_s = subject.report_delay_ns / 1e9
        return [
            self._row("step time before", "before_ns", lambda values, _: _milliseconds_text(values)),
            self._ratio_row("step time while recording", "during_ns", *self._recording_verdict()),
            self._ratio_row("step time after detach", "after_ns", f"≤ ×{AFTER_LIMIT}", after <= AFTER_LIMIT),
            self._stall_row("longest stall at start", "start_stalls_ns"),
            self._stall_row("longest stall at stop", "stop_stalls_ns", f"≤ {STALL_LIMIT_MS} ms", stop_met),
            self._claimed_pauses_row(),
            self._contents_row(),
            Row(
                name,
                "end of a 5 s capture to printed report",
                f"{delay_s:.2f} s",
                f"≤ {REPORT_LIMIT_S} s",
                delay_s <= REPORT_LIMIT_S,
                data={"seconds": delay_s},
            ),
            recorder_memory_row(name, 5, subject.captures[-1]),
        ]

    def _peer_ratio(self, role: Role, series: str) -> float | None:
        peer = self._peers.get(role)
        return ratio(getattr(peer, series), peer.baseline_ns) if peer and getattr(peer, series) else None

    def _recording_verdict(self) -> tuple[str, bool | None]:
        limit = self._lineup.workload.recording_limit if self._lineup.on_gpu else None
        during = ratio(self._subject.during_ns, self._subject.baseline_ns)
        if limit is None:
            return "", None
        if limit != "torch.profiler":
            return f"≤ ×{limit}", during <= limit
        rival = self._peer_ratio(Role.TORCH, "during_ns")
        return "≤ torch.profiler", None if rival is None else during <= rival

    def _row(
        self,
        measure: str,
        series: str,
        text: Callable[[Sequence[float], float], str],
        target: str = "",
        met: bool | None = None,
    ) -> Row:
        """Compares one of Trial's lists across the processes."""
        trials = {Role.GPUTAP: self._subject, **self._peers}
        data = {role.value: getattr(trial, series) for role, trial in trials.items()}
        cells = {
            role.value: text(data[role.value], trial.baseline_ns) if data[role.value] else "failed"
            for role, trial in trials.items()
        }
        return Row(self._lineup.name, measure, cells.pop(Role.GPUTAP.value), target, met, cells, data)

    def _ratio_row(self, measure: str, series: str, target: str, met: bool | None) -> Row:
        row = self._row(measure, series, ratio_text, target, met)
        if (control := self._peer_ratio(Role.CONTROL, series)) is None:
            return row
        relative = ratio(getattr(self._subject, series), self._subject.baseline_ns) / control
        return replace(row, gputap=f"{row.gputap}; ×{relative:.3f} of the control's")

    def _stall_row(self, measure: str, series: str, target: str = "", met: bool | None = None) -> Row:
        return self._row(measure, series, lambda values, _: _stall_text(values), target, met)

    def _claimed_pauses_row(self) -> Row:
        detaches = [capture.report.detach for capture in self._subject.captures]
        longest = (
            f"{label} {max(detach.get(key) or 0 for detach in detaches) / 1e6:.1f} ms"
            for label, key in CLAIMED_PAUSES.items()
        )
        states = ", ".join(detach["state"] for detach in detaches)
        text = f"{', '.join(longest)}; detach {states}"
        return Row(
            self._lineup.name, "longest pauses, by gputap's own account", text, data={"detach": detaches}
        )

    def _contents_row(self) -> Row:
        report = self._subject.captures[-1].report
        if self._lineup.on_gpu:
            events = report.kernels + report.copies
            text = f"{events:,} GPU events, {report.linked:,} linked, {report.gpu_dropped:,} dropped"
        else:
            text = f"{report.events(on_gpu=False):,} Python events"
        on = ", ".join(name for name, source in report.sources.items() if source["state"] == "on")
        return Row(
            self._lineup.name, "in the 5 s capture", f"{text}; on: {on}", data={"sources": report.sources}
        )


def _take_turns(
    bench: Bench, lineup: Lineup, trials: dict[Role, Trial], turn: Callable[[Trial], None]
) -> None:
    """A peer that fails drops out, and keeps the figures that it has."""
    for role, trial in trials.items():
        if trial.error:
            continue
        try:
            turn(trial)
        except BenchError as error:
            if role is Role.GPUTAP:
                raise
            trial.error = error
            bench.table.add_peer_failure(lineup.name, role, error)


def _measure_round(trial: Trial, last: bool) -> None:
    trial.measure_round(last)


def _keep_samples(bench: Bench, lineup: Lineup, subject: GputapTrial) -> None:
    if not (folder := bench.settings.keep):
        return
    (folder / f"{lineup.name}-report.txt").write_text(subject.captures[-1].stdout)
    (folder / f"{lineup.name}-progress.txt").write_text(subject.captures[-1].stderr)
    with subject.job.running(), bench.gputap.recording(subject.job, KEPT_PROFILE_MS) as recording:
        recording.await_end()
        shutil.rmtree(folder / f"{lineup.name}-profile", ignore_errors=True)
        shutil.copytree(recording.profile, folder / f"{lineup.name}-profile")


def _measure(bench: Bench, lineup: Lineup) -> None:
    subject = GputapTrial(lineup.job(Role.GPUTAP), bench.gputap, lineup.on_gpu)
    peers: dict[Role, Trial] = {
        role: (Trial if role is Role.CONTROL else TorchTrial)(lineup.jobs[role])
        for role in Role
        if role is not Role.GPUTAP and role in lineup.jobs and role not in lineup.start_failures
    }
    trials = {Role.GPUTAP: subject, **peers}
    rounds = bench.settings.rounds
    for _ in range(rounds):
        _take_turns(bench, lineup, trials, Trial.measure_before)
    for trial in trials.values():
        trial.job.baseline_step_ns = None if trial.error else trial.baseline_ns
    for number in range(1, rounds + 1):
        _take_turns(bench, lineup, trials, partial(_measure_round, last=number == rounds))
    for row in _Comparison(lineup, subject, peers).rows():
        bench.table.add(row)
    _keep_samples(bench, lineup, subject)


def run(bench: Bench) -> None:
    bench.one_at_a_time("timing", _measure)
