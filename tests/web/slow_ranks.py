"""A job with one slow rank and one slow step. Run it to write one: slow_ranks.py FOLDER RANKS."""

import sys
from pathlib import Path

from support.traces import Trace

HOSTILE = "<img src=x onerror=alert(1)>"
STEPS = 8
SLOW_RANK, SLOW_STEP = 2, 5
GEMM_US, SLOW_GEMM_US, STEP_US, STALL_US, EXTRA_US = 300, 500, 1000, 900, 40


def add_step(trace, index, start, gemm_us):
    """The slow step loads for longer and launches one more kernel. A step's last kernel runs in the next."""
    stall = STALL_US * (index == SLOW_STEP)
    trace.annotation(f"ProfilerStep#{index + 10}", start, STEP_US + stall)
    trace.python("data.py(7): load", start + 5, 20 + stall)
    start += stall
    trace.python("model.py(3): forward", start + 30, 60)
    trace.operator("aten::linear", start + 32, 20)
    trace.operator("aten::mm", start + 35, 10)
    trace.kernel("gemm", start + 100, gemm_us, launched=start + 40)
    arrival = start + 110 + gemm_us
    trace.kernel("ncclDevKernel_AllReduce", arrival, start + 800 - arrival, launched=start + 60, stream=20)
    if stall:
        trace.operator("aten::extra", start + 70, 6)
        trace.kernel(HOSTILE, start + 810, EXTRA_US, launched=start + 72)
    trace.kernel("update", start + STEP_US + 10, 30, launched=start + 80)
    return start + STEP_US


def save_job(folder, ranks):
    for rank in range(ranks):
        trace = Trace(distributedInfo={"rank": rank, "world_size": ranks}, host_name=f"node{rank // 8}")
        trace.python("train.py(1): main", 0, STEPS * STEP_US + STALL_US)
        start = 0
        for index in range(STEPS):
            start = add_step(trace, index, start, SLOW_GEMM_US if rank == SLOW_RANK else GEMM_US + rank % 2)
        trace.save(folder / f"rank{rank:04}.json")
    return folder


if __name__ == "__main__":
    save_job(Path(sys.argv[1]), int(sys.argv[2]))
