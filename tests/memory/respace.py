"""respace.py PROFILE: rewrites its events as a recorder would write them.

Devices 1 and 2 become the spaces `driver` and `pinned` of device 0, whose listing moves to the start.
"""

import json
import sys
from pathlib import Path

import pyarrow
from pyarrow import parquet

profile = Path(sys.argv[1])
(part,) = profile.glob("memory_events/*/*")
table = parquet.ParquetFile(part).read()
rows = table.to_pylist()
for row in rows:
    row.update(space=["allocator", "driver", "pinned"][row["device"]], device=0)
listed = [row for row in rows if row["action"].startswith("has_") and row["space"] == "allocator"]
events = [row for row in rows if row["action"] in ("alloc", "free_completed")]
rows = [{**row, "time_ns": events[0]["time_ns"]} for row in listed] + events
parquet.write_table(pyarrow.Table.from_pylist(rows, table.schema), part)
manifest = json.loads((profile / "manifest.json").read_text())
tables = manifest["processes"][0]["tables"]
tables["memory_events"] = {"rows": len(rows), "parts": 1, "bytes": part.stat().st_size}
del tables["memory_summary"]
(profile / "manifest.json").write_text(json.dumps(manifest))
