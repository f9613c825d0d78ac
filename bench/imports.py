"""Measures how fast gputap reports on large traces, beside Python's json.load on the same file.

The table goes to standard output and progress to standard error. A missed target is a result; the exit
status is 1 only if a measurement could not be made. It needs about 5 GB in TMPDIR.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from options import ROOT, make_parser, skip_without_corpus

MIB = 1 << 20
SOURCE = "hta_nccl_metadata.json.gz"
LARGE_COPIES, HUGE_COPIES = 35, 345
LOAD = "import json, sys; json.load(open(sys.argv[1]))"
COUNT_ROWS = " + ".join(f"(SELECT count(*) FROM {t})" for t in ("gpu_events", "api_calls", "spans", "flows"))
UNPICKLE = "import pickle, sys; pickle.load(open(sys.argv[1], 'rb'))"
SNAPSHOT, SNAPSHOT_ALLOCATIONS = "torch_memory_inference.pickle", 1_000_000
STORED_EVENTS = 10_000_000

Command = Sequence[str | Path]


class Cost(NamedTuple):
    seconds: float
    peak_bytes: int

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.peak_bytes / MIB:,.0f} MiB"


def run_once(command: Command) -> Cost:
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, command)
    return Cost(time.perf_counter() - started, usage.ru_maxrss * 1024)


def measure(rounds: int, *commands: Command) -> list[Cost]:
    """The median time and the highest peak of each. They take turns, so that all meet the same noise."""
    runs = [[run_once(command) for command in commands] for _ in range(rounds)]
    return [
        Cost(statistics.median(cost.seconds for cost in costs), max(cost.peak_bytes for cost in costs))
        for costs in zip(*runs, strict=True)
    ]


def print_cells(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def print_row(what: str, target: str, found: str, met: bool, baseline: str = "") -> None:
    print_cells(what, target, found, "met" if met else "**missed**", baseline)


class Bench(NamedTuple):
    gputap: Path
    traces: Path
    scratch: Path
    rounds: int

    def output(self, *arguments: str | Path) -> str:
        return subprocess.check_output([self.gputap, *arguments], text=True)

    def enlarge(self, copies: int) -> Path:
        """Also checks gputap's answer, since a quick wrong one is no result."""
        print(f"writing {copies} copies of {SOURCE}", file=sys.stderr)
        path = self.scratch / f"{copies}.json"
        run_once(
            [sys.executable, self.traces / "enlarge.py", self.traces / "files" / SOURCE, str(copies), path]
        )
        os.sync()
        expected = json.loads((self.traces / "expected" / f"{SOURCE}.json").read_text())["gpu_time"][
            "busy_ns"
        ]
        found = json.loads(self.output("report", "--json", path))["processes"][0]["gpu_time"]["busy_ns"]
        if found != copies * expected:
            sys.exit(f"gputap gives {found} ns of busy time for {path}, not {copies * expected}")
        return path

    def store(self, trace: Path) -> Path:
        profile = trace.with_suffix(".profile")
        run_once([self.gputap, "import", trace, "-o", profile])
        return profile

    def count_rows(self, profile: Path) -> int:
        return int(self.output("query", "--format", "csv", profile, f"SELECT {COUNT_ROWS}").split()[-1])

    def large(self) -> Cost:
        trace = self.enlarge(LARGE_COPIES)
        size = trace.stat().st_size
        ours, python = measure(
            self.rounds, [self.gputap, "report", trace], [sys.executable, "-c", LOAD, trace]
        )
        speed = python.seconds / ours.seconds
        print_row(
            f"{size / 1e6:.0f} MB trace to full report",
            "≥ 4 × as fast as json.load, ≤ 400 MiB",
            f"{speed:.1f} ×: {ours}",
            speed >= 4 and ours.peak_bytes <= 400 * MIB,
            str(python),
        )
        stored = sum(path.stat().st_size for path in self.store(trace).rglob("*") if path.is_file())
        found = f"1/{size / stored:.0f}: {stored / 1e6:.1f} MB"
        print_row("its profile on disk", "≤ 1/25 of the JSON", found, 25 * stored <= size)
        trace.unlink()
        return ours

    def huge(self, large: Cost) -> None:
        trace = self.enlarge(HUGE_COPIES)
        (ours,) = measure(self.rounds, [self.gputap, "report", trace])
        growth = ours.seconds / large.seconds
        print_row(
            f"{trace.stat().st_size / 1e9:.2f} GB trace to full report",
            "≤ 11 × that time, ≤ 1 GiB",
            f"{growth:.1f} ×: {ours}",
            growth <= 11 and ours.peak_bytes <= 1024 * MIB,
        )
        profile = self.store(trace)
        trace.unlink()
        events = self.count_rows(profile)
        (ours,) = measure(self.rounds, [self.gputap, "report", profile])
        what = f"report on its stored profile, of {events / 1e6:.1f} million rows"
        print_row(what, "≤ 1 s for 10 million", str(ours), ours.seconds <= min(1, events / STORED_EVENTS))

    def snapshot(self) -> None:
        path = self.scratch / "snapshot.pickle"
        script = ROOT / "bench/repeat_snapshot.py"
        run_once([sys.executable, script, self.traces / "files" / SNAPSHOT, str(SNAPSHOT_ALLOCATIONS), path])
        expected = json.loads((self.traces / "expected" / f"{SNAPSHOT}.json").read_text())[
            "peak_allocated_bytes"
        ]
        found = json.loads(self.output("report", "--json", path))["processes"][0]["memory"][
            "peak_allocated_bytes"
        ]
        if found != expected:
            sys.exit(f"gputap gives a peak of {found} bytes for {path}, not {expected}")
        ours, python = measure(
            self.rounds, [self.gputap, "report", path], [sys.executable, "-c", UNPICKLE, path]
        )
        speed = python.seconds / ours.seconds
        what = f"{path.stat().st_size / 1e6:.0f} MB memory snapshot of a million allocations to full report"
        print_row(
            what, "as fast as pickle.load", f"{speed:.1f} ×: {ours}", speed >= 1, f"pickle.load: {python}"
        )


def main() -> int:
    options = make_parser(__doc__, rounds=True, traces=True).parse_args()
    skip_without_corpus(options.traces)
    cores = len(os.sched_getaffinity(0))
    print(f"{cores} CPU cores; Python {sys.version.split()[0]}; median of {options.rounds}.\n")
    print_cells("measure", "target", "gputap", "result", "json.load")
    print_cells(*["---"] * 5)
    with tempfile.TemporaryDirectory(prefix="gputap-bench-") as scratch:
        bench = Bench(options.gputap, options.traces, Path(scratch), options.rounds)
        bench.huge(bench.large())
        bench.snapshot()
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except subprocess.CalledProcessError as error:
        sys.exit(str(error))
