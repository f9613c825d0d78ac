"""Alters a profile of two ranks, as if the card of rank 1 were too hot and ran its kernels slower."""

import json
from bisect import bisect_right
from pathlib import Path
from typing import Any

SLOW_RANK = 1
SLOWER = 1.6
# The other rank's added waiting goes this close to the end of a collective, where it runs no kernel.
LAST_MOMENT_NS = 20_000

Rows = list[dict[str, Any]]
Knots = list[tuple[int, int]]  # a time, and what is added to it


class Process:
    def __init__(self, profile: Path, index: int, entry: dict[str, Any]) -> None:
        # Only the Python that records has it.
        from pyarrow import parquet  # type: ignore[import-not-found]

        self.entry = entry
        self._parts = {part.parents[1].name: part for part in profile.glob(f"*/process={index}/*.parquet")}
        self._tables = {name: parquet.ParquetFile(part).read() for name, part in self._parts.items()}
        self.rows: dict[str, Rows] = {name: table.to_pylist() for name, table in self._tables.items()}
        self.names = {row["id"]: row["text"] for row in self.rows["names"]}

    def collective_ends(self) -> list[int]:
        spans = self.rows["spans"]
        return sorted(s["end_ns"] for s in spans if self.names.get(s["name_id"], "").startswith("gloo:"))

    def delay(self, knots: Knots) -> None:
        for row in [self.entry, *self.entry["sources"], *(r for rows in self.rows.values() for r in rows)]:
            if "weight_ns" in row:
                row["weight_ns"] += added(knots, row["time_ns"] + row["weight_ns"]) - added(
                    knots, row["time_ns"]
                )
            for key in row.keys() & {"start_ns", "end_ns", "time_ns"}:
                row[key] += added(knots, row[key]) if row[key] else 0

    def save(self) -> None:
        from pyarrow import Table, parquet

        for name, part in self._parts.items():
            table = Table.from_pylist(self.rows[name], self._tables[name].schema)
            parquet.write_table(table, part, compression="zstd")
            self.entry["tables"][name] = {"rows": len(table), "parts": 1, "bytes": part.stat().st_size}


def added(knots: Knots, time_ns: int) -> int:
    after = bisect_right(knots, (time_ns, 0))
    if after in (0, len(knots)):
        return knots[-1][1] if after else 0
    (from_ns, low), (to_ns, high) = knots[after - 1], knots[after]
    return low + (high - low) * (time_ns - from_ns) // max(to_ns - from_ns, 1)


def stretch_kernels(process: Process) -> Knots:
    knots = [(0, 0)]
    for event in process.rows["gpu_events"]:
        (last_ns, total_ns), end_ns = knots[-1], event["end_ns"]
        start_ns = max(event["start_ns"], last_ns)
        if event["kind"] == "kernel" and end_ns > start_ns:
            knots += [(start_ns, total_ns), (end_ns, total_ns + int((SLOWER - 1) * (end_ns - start_ns)))]
    return knots


def throttle_one_card(profile: Path) -> None:
    manifest = json.loads((profile / "manifest.json").read_text())
    processes = [Process(profile, index, entry) for index, entry in enumerate(manifest["processes"])]
    slow, other = sorted(processes, key=lambda process: process.entry["rank"] != SLOW_RANK)
    stretched, waits = stretch_kernels(slow), [(0, 0)]
    for end_ns in other.collective_ends():
        waits += [(end_ns - LAST_MOMENT_NS, waits[-1][1]), (end_ns, added(stretched, end_ns))]
    for row in slow.rows["counters"]:
        changed = {"gpu.throttled_by_heat_percent": 100.0, "gpu.sm_clock_mhz": row["value"] / SLOWER}
        row["value"] = changed.get(slow.names[row["name_id"]], row["value"])
    for process, knots in ((slow, stretched), (other, waits)):
        process.delay(knots)
        process.save()
    (profile / "manifest.json").write_text(json.dumps(manifest) + "\n")
