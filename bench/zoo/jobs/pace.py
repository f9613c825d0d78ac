"""A job's side of the runner. The job calls `step_done` after each step, and runs until it is killed.

On its own, `python3 JOB.py` runs the faulty job, and `ZOO_VARIANT=healthy python3 JOB.py` its twin.
"""

import json
import os
import signal
import sys
import time
from collections.abc import Iterator
from itertools import repeat
from pathlib import Path

HEALTHY = os.environ.get("ZOO_VARIANT") == "healthy"
BLOCKS = 5
BLOCK_NS = 120_000_000


def _drained_ns() -> int:
    """The host may be steps ahead of the GPU."""
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.monotonic_ns()


def _time_block(period: int, means_ns: list[int]) -> Iterator[bool]:
    start_ns, steps = _drained_ns(), 0
    while time.monotonic_ns() < start_ns + BLOCK_NS:
        yield from repeat(False, period)
        steps += period
    means_ns.append((_drained_ns() - start_ns) // steps)


def _course() -> Iterator[bool]:
    if "ZOO_FOLDER" in os.environ:
        yield from repeat(False, int(os.environ["ZOO_WARM_UP_STEPS"]))
        _drained_ns()
        os.killpg(0, signal.SIGSTOP)
        means_ns: list[int] = []
        # The first block only brings clocks and queues back to their steady state.
        for _ in range(1 + BLOCKS):
            yield from _time_block(int(os.environ["ZOO_PERIOD"]), means_ns)
        if os.environ.get("RANK", "0") == "0":
            draft = Path(os.environ["ZOO_FOLDER"], "times.draft")
            draft.write_text(json.dumps(means_ns[1:]))
            draft.rename(draft.with_suffix(".json"))
    yield from repeat(True)


# Returns whether the timing is over, and the recorder about to attach.
step_done = _course().__next__
