"""A large job's parts, made from real traces of eight ranks, with one slow rank and skewed clocks."""

import gzip
import json
import random
import shutil
import subprocess
from bisect import bisect_right
from pathlib import Path
from typing import Any

RANKS_A_NODE = 8
DELAY_US = 4000
MOST_SKEW_NS = 50_000_000


def read_rank(traces: Path, rank: int) -> dict[str, Any]:
    with gzip.open(traces / f"files/param_dlrm_set_8of8_rank{rank}.json.gz") as file:
        return dict(json.load(file))


def delay_collectives(trace: dict[str, Any], is_slow: bool) -> None:
    """The slow rank loses the time just before each collective, and the others wait within it."""
    events = [event for event in trace["traceEvents"] if "ts" in event]
    collectives = [event for event in events if event.get("cat") == "kernel" and "nccl" in event["name"]]
    cuts = sorted(event["ts"] + (0 if is_slow else event["dur"]) for event in collectives)

    def stretched(time: int) -> int:
        return time + DELAY_US * bisect_right(cuts, time)

    for event in events:
        if "dur" in event:
            event["dur"] = stretched(event["ts"] + event["dur"]) - stretched(event["ts"])
        event["ts"] = stretched(event["ts"])


def import_node(gputap: Path, traces: Path, folder: Path, slow_rank: int | None) -> Path:
    folder.mkdir()
    for rank in range(RANKS_A_NODE):
        trace = read_rank(traces, rank)
        delay_collectives(trace, rank == slow_rank)
        (folder / f"rank{rank}.json").write_text(json.dumps(trace))
    profile = folder.with_suffix(".profile")
    subprocess.run([gputap, "import", folder, "-o", profile], check=True, capture_output=True)
    return profile


def write_parts(gputap: Path, traces: Path, folder: Path, ranks: int, slow_rank: int) -> list[Path]:
    """A whole profile for each node. Its clock is off by up to 50 ms, which the profile does not say."""
    folder.mkdir()
    healthy = import_node(gputap, traces, folder / "healthy", None)
    slow = import_node(gputap, traces, folder / "slow", slow_rank % RANKS_A_NODE)
    skews = random.Random(ranks)
    parts = []
    for node in range(ranks // RANKS_A_NODE):
        part = folder / f"node{node}"
        shutil.copytree(slow if node == slow_rank // RANKS_A_NODE else healthy, part)
        manifest = json.loads((part / "manifest.json").read_text())
        skew_ns = skews.randint(-MOST_SKEW_NS, MOST_SKEW_NS)
        for process in manifest["processes"]:
            process.update(rank=node * RANKS_A_NODE + process["rank"], world_size=ranks, host=part.name)
            process["origin"].update(file=f"rank{process['rank']}.json", clock_offset_ns=skew_ns)
        (part / "manifest.json").write_text(json.dumps(manifest))
        parts.append(part)
    return parts
