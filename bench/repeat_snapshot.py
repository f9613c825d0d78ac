"""repeat_snapshot.py SOURCE ALLOCATIONS TARGET: repeats a trusted snapshot's trace, with Python stacks only.

As in PyTorch's own files, entries have lists of their own, of frames that all share.
"""

import pickle
import sys
from pathlib import Path

snapshot = pickle.loads(Path(sys.argv[1]).read_bytes())
(trace,) = snapshot["device_traces"]
stacks = [[frame for frame in entry["frames"] if frame["filename"].endswith(".py")] for entry in trace]
length_us = trace[-1]["time_us"] - trace[0]["time_us"] + 1
copies = -(-int(sys.argv[2]) // sum(entry["action"] == "alloc" for entry in trace))
snapshot["device_traces"] = [
    [
        {**entry, "time_us": entry["time_us"] + copy * length_us, "frames": list(stack)}
        for copy in range(copies)
        for entry, stack in zip(trace, stacks, strict=True)
    ]
]
with open(sys.argv[3], "wb") as target:
    pickle.dump(snapshot, target)
