"""Step times of one job before, during and after its profiler, taken from the job's own log."""

import statistics
import time
from dataclasses import dataclass, field

from harness.errors import BenchError
from harness.job import Job
from harness.recorder import Capture, Gputap
from harness.steps import longest_ns, typical_ns

SETTLE_S = 0.1
WINDOW_S = 0.35
# Steps this near to a profiler's start or stop belong to the stall, and not to the recording.
EDGE_NS = 100_000_000
PIECE_NS = 800_000_000


@dataclass(frozen=True)
class Span:
    """When a profiler began to start, was on, began to stop, and was done."""

    launch_ns: int
    on_ns: int
    stop_ns: int
    done_ns: int


def measure_window(job: Job) -> float:
    """The typical step of a running job."""
    time.sleep(SETTLE_S)
    first, start_ns = job.log.count(), time.monotonic_ns()
    time.sleep(WINDOW_S)
    job.await_steps(1)
    return typical_ns(job.log.since(first), start_ns, time.monotonic_ns())


def measure_capture(gputap: Gputap, job: Job, duration_ms: int) -> tuple[Capture, float]:
    """Records a running job. Also gives its typical step meanwhile."""
    first = job.log.count()
    capture = gputap.capture(job, duration_ms)
    # A source that found nothing to record has still looked, for as long as the capture ran.
    on_ns, off_ns = capture.report.all_on_ns or capture.report.span_ns
    return capture, typical_ns(job.log.since(first), on_ns + EDGE_NS // 2, off_ns - EDGE_NS // 2)


@dataclass
class Trial:
    """The control, which is treated like the others but not profiled. Lists hold a figure per window."""

    job: Job
    before_ns: list[float] = field(default_factory=list)
    during_ns: list[float] = field(default_factory=list)
    after_ns: list[float] = field(default_factory=list)
    start_stalls_ns: list[float] = field(default_factory=list)
    stop_stalls_ns: list[float] = field(default_factory=list)
    error: BenchError | None = None

    @property
    def baseline_ns(self) -> float:
        return statistics.median(self.before_ns)

    def measure_before(self) -> None:
        with self.job.running():
            self.before_ns.append(measure_window(self.job))

    def measure_round(self, last: bool) -> None:
        first = self.job.log.count()
        with self.job.running():
            time.sleep(SETTLE_S + EDGE_NS / 1e9)
            span = self.profile(last)
            self.after_ns.append(measure_window(self.job))
        if span:
            self._add_span(span, first)

    def profile(self, last: bool) -> Span | None:
        """Its stalls show how far a step strays by itself."""
        start_ns = time.monotonic_ns()
        time.sleep(0.7)
        end_ns = time.monotonic_ns()
        return Span(start_ns, start_ns, end_ns, end_ns + int(WINDOW_S * 1e9))

    def _add_span(self, span: Span, first: int) -> None:
        steps = self.job.log.since(first)
        start_ns, end_ns = span.on_ns + EDGE_NS, span.stop_ns - EDGE_NS
        pieces = max(1, (end_ns - start_ns) // PIECE_NS)
        bounds = [start_ns + (end_ns - start_ns) * piece // pieces for piece in range(pieces + 1)]
        self.during_ns += [typical_ns(steps, bounds[piece], bounds[piece + 1]) for piece in range(pieces)]
        typical = typical_ns(steps, start_ns, end_ns)
        self.start_stalls_ns.append(longest_ns(steps, span.launch_ns, start_ns) - typical)
        self.stop_stalls_ns.append(longest_ns(steps, end_ns, span.done_ns) - typical)


class TorchTrial(Trial):
    """Records once, and briefly: its stall at stop grows with the length of the capture."""

    CAPTURE_S = 1

    def profile(self, last: bool) -> Span | None:
        if self.during_ns:
            return None
        launch_ns = time.monotonic_ns()
        self.job.ask("torch-start")
        on_ns = time.monotonic_ns()
        time.sleep(self.CAPTURE_S)
        stop_ns = time.monotonic_ns()
        self.job.ask("torch-stop")
        return Span(launch_ns, on_ns, stop_ns, time.monotonic_ns())


class GputapTrial(Trial):
    """Records briefly in each round but the last, which is a user's default capture, with its text report."""

    SHORT_MS, FULL_MS = 1000, 5000

    def __init__(self, job: Job, gputap: Gputap, on_gpu: bool) -> None:
        super().__init__(job)
        self._gputap, self._on_gpu = gputap, on_gpu
        self.captures: list[Capture] = []
        self.report_delay_ns = 0

    def profile(self, last: bool) -> Span:
        duration_ms = self.FULL_MS if last else self.SHORT_MS
        capture = self._gputap.capture(self.job, duration_ms, as_json=not last)
        capture.report.require_events(self._on_gpu)
        self.captures.append(capture)
        on_ns, off_ns = capture.report.all_on_ns or capture.report.span_ns
        # Whichever is earlier, so that a stop cannot hide behind a late time stamp.
        stop_ns = min(off_ns, on_ns + duration_ms * 1_000_000)
        self.report_delay_ns = capture.exit_ns - stop_ns
        return Span(capture.launch_ns, on_ns, stop_ns, capture.exit_ns)
