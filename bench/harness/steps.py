"""A job's step log, and statistics over it."""

import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from harness.errors import BenchError
from jobs.protocol import STEP_RECORD


class Step(NamedTuple):
    start_ns: int
    end_ns: int
    slept_ns: int

    @property
    def duration_ns(self) -> int:
        return self.end_ns - self.start_ns - self.slept_ns


class StepLog:
    def __init__(self, path: Path) -> None:
        self.path = path

    def count(self) -> int:
        return self.path.stat().st_size // STEP_RECORD.size

    def since(self, count: int) -> list[Step]:
        size = (self.count() - count) * STEP_RECORD.size
        with self.path.open("rb") as log:
            log.seek(count * STEP_RECORD.size)
            return [Step(*record) for record in STEP_RECORD.iter_unpack(log.read(size))]


def typical_ns(steps: Sequence[Step], start_ns: int, end_ns: int) -> float:
    """The median of the steps that lie wholly in the interval."""
    durations = [step.duration_ns for step in steps if step.start_ns >= start_ns and step.end_ns <= end_ns]
    if not durations:
        raise BenchError(f"no whole step in {(end_ns - start_ns) / 1e6:.0f} ms")
    return statistics.median(durations)


def longest_ns(steps: Sequence[Step], start_ns: int, end_ns: int) -> int:
    """The longest of the steps that touch the interval."""
    durations = [step.duration_ns for step in steps if step.end_ns >= start_ns and step.start_ns <= end_ns]
    if not durations:
        raise BenchError("the job logged no step around the profiler's start or stop")
    return max(durations)
