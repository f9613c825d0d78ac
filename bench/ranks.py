"""Measures the way from a large job's stored parts to the report that names its slow rank.

The table goes to standard output and progress to standard error. A missed target is a result; the exit
status is 1 only if a measurement could not be made.
"""

import argparse
import contextlib
import hashlib
import io
import os
import re
import statistics
import sys
import tarfile
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

from fleet import Fleet, cpu_seconds, print_row, wait_for
from harness.large_job import write_parts
from imports import MIB, print_cells
from options import make_parser, skip_without_corpus

FEW, MANY = 128, 1024
PIECE_BYTES = 512 << 10


class Cost(NamedTuple):
    seconds: float
    peak_bytes: float
    cpu_seconds: float  # with the receiving of the parts


def pack(part: Path) -> bytes:
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w", format=tarfile.USTAR_FORMAT) as archive:
        for path in [part / "manifest.json", *part.glob("*/*/*.parquet")]:
            archive.add(path, path.relative_to(part))
    return stream.getvalue()


def send(fleet: Fleet, capture: str, token: str, part: bytes) -> None:
    """As an agent does, which would need a job to record."""
    route = f"/agent/captures/{capture}/part"
    announcement = f"{route}?bytes={len(part)}&sha256={hashlib.sha256(part).hexdigest()}"
    announce = partial(fleet.ask, announcement, b"", token=token)
    announce()
    for offset in range(0, len(part), PIECE_BYTES):
        piece = part[offset : offset + PIECE_BYTES]
        query = f"offset={offset}&sha256={hashlib.sha256(piece).hexdigest()}"
        fleet.ask(f"{route}?{query}", piece, "PUT", token)
    wait_for(lambda: announce()["is_stored"], "a part to be stored", 0.005)


def peak_bytes(pid: int) -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0])


def time_report(fleet: Fleet, parts: dict[str, bytes], slow_rank: int) -> Cost:
    """From the sending of the last part, at which the server begins to join them."""
    tokens = fleet.make_agent_tokens(list(parts))
    for token in tokens:
        fleet.ask("/agent/poll", {}, token=token)
    capture = fleet.ask("/captures", {"targets": [{"instance": node, "all_gpu": True} for node in parts]})[
        "id"
    ]
    for token, part in zip(tokens, parts.values(), strict=True):
        started = time.perf_counter()
        send(fleet, capture, token, part)
    wait_for(lambda: fleet.ask("/captures?limit=1")["captures"][0]["state"] == "done", "the profile", 0.02)
    headline = fleet.ask(f"/profiles/{capture}/headline")
    seconds = time.perf_counter() - started
    if [(first["rule"], first["ranks"]) for first in headline["findings"][:1]] != [
        ("slow_rank", [slow_rank])
    ]:
        sys.exit(f"the report does not name rank {slow_rank}: {headline}")
    return Cost(seconds, peak_bytes(fleet.server.pid), cpu_seconds(fleet.server.pid))


def measure(options: argparse.Namespace, scratch: Path, ranks: int) -> Cost:
    print(f"writing the parts of {ranks} ranks", file=sys.stderr)
    gputap, slow_rank = options.gputap, ranks * 2 // 3
    folders = write_parts(gputap, options.traces, scratch / f"{ranks}", ranks, slow_rank)
    parts = {folder.name: pack(folder) for folder in folders}
    costs = []
    for _ in range(options.rounds):
        os.sync()
        with contextlib.ExitStack() as stack:
            fleet = Fleet(gputap, Path(tempfile.mkdtemp(dir=scratch)), stack)
            costs.append(time_report(fleet, parts, slow_rank))
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def main() -> None:
    options = make_parser(__doc__, rounds=True, traces=True).parse_args()
    skip_without_corpus(options.traces)
    with tempfile.TemporaryDirectory(prefix="gputap-bench-") as scratch:
        few, many = (measure(options, Path(scratch), ranks) for ranks in (FEW, MANY))
    print(f"{len(os.sched_getaffinity(0))} CPU cores; median of {options.rounds}.\n")
    print_cells("measure", "target", "gputap", "result")
    print_cells(*["---"] * 4)
    print_row(
        f"{MANY:,} ranks: stored parts to the report",
        "≤ 10 s, ≤ 2 GiB",
        f"{many.seconds:.2f} s, {many.peak_bytes / MIB:.0f} MiB",
        many.seconds <= 10 and many.peak_bytes <= 2048 * MIB,
    )
    growth = many.seconds / few.seconds
    print_row(
        f"that, over {FEW} ranks ({few.seconds:.2f} s, {few.peak_bytes / MIB:.0f} MiB)",
        f"≤ {MANY // FEW} ×",
        f"{growth:.1f} ×",
        growth <= MANY / FEW,
    )
    print_cells(
        "server's CPU time, with receiving", "", f"{many.cpu_seconds:.1f} s; {few.cpu_seconds:.1f} s", ""
    )


if __name__ == "__main__":
    main()
