"""Measures the Memory view in Chromium, on a seeded snapshot of a million allocations and on a tenth of that.

The table goes to standard output and progress to standard error. A missed target is a result; the exit
status is 1 only if a measurement could not be made.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from imports import MIB, print_cells, print_row, run_once
from options import ROOT, make_parser
from web import percentile_95

ALLOCATIONS = 1_000_000
# What is measured, its key in the driver's result, its target and its unit.
MEASURES = [
    ("`view` to the first complete chart", "firstMs", 2000, "ms"),
    ("a zoom or pan until it is drawn, 95th percentile", "moveMs", 100, "ms"),
    ("script time of a frame while panning, 95th percentile", "frameMs", 16, "ms"),
    ("lines, blocks, stacks or segments at an instant, 95th percentile", "instantMs", 100, "ms"),
    ("browser heap", "heapBytes", 200, "MiB"),
    ("server memory", "serverBytes", 1024, "MiB"),
]


def drive(gputap: Path, scratch: Path, allocations: int) -> dict[str, float]:
    print(f"writing and driving {allocations:,} allocations", file=sys.stderr)
    snapshot, profile, result = scratch / "job.pickle", scratch / str(allocations), scratch / "result.json"
    run_once([sys.executable, ROOT / "tests/web/snapshots.py", snapshot, str(allocations)])
    run_once([gputap, "import", snapshot, "-o", profile])
    environment = {**os.environ, "GPUTAP_BUILD": str(gputap.parent)}
    subprocess.run(
        ["node", ROOT / "bench/memory_view.mjs", profile, result],
        env=environment,
        stdout=sys.stderr,
        check=True,
    )
    found = json.loads(result.read_text())
    return {key: percentile_95(value) if isinstance(value, list) else value for key, value in found.items()}


def main() -> int:
    gputap = make_parser(__doc__).parse_args().gputap
    try:
        with tempfile.TemporaryDirectory(prefix="gputap-bench-") as scratch:
            results = [drive(gputap, Path(scratch), count) for count in (ALLOCATIONS, ALLOCATIONS // 10)]
    except subprocess.CalledProcessError as error:
        sys.exit(str(error))
    print(f"{len(os.sched_getaffinity(0))} CPU cores; {ALLOCATIONS:,} allocations.\n")
    print_cells("measure", "target", "gputap", "result", "a tenth")
    print_cells(*["---"] * 5)
    for what, key, target, unit in MEASURES:
        whole, tenth = (result[key] / (MIB if unit == "MiB" else 1) for result in results)
        print_row(
            what, f"≤ {target:,} {unit}", f"{whole:,.0f} {unit}", whole <= target, f"{tenth:,.0f} {unit}"
        )
    return 0


if __name__ == "__main__":
    sys.exit(main())
