"""For torchrun. Each time the file in its argument gets a line, every rank runs the same collectives."""

import os
import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist

LATE_RANK = 1


def run_round(other_group):
    for _ in range(8):
        if dist.get_rank() == LATE_RANK:
            time.sleep(0.02)
        dist.all_reduce(torch.ones(1000))
    parts = [torch.empty(30, dtype=torch.int64) for _ in range(2)]
    dist.all_gather(parts, torch.full((30,), dist.get_rank()), group=other_group)
    assert [part[0] for part in parts] == [0, 1]
    # Both are queued before either has run.
    works = [
        dist.all_reduce(torch.ones(7, dtype=torch.float64), group=other_group, async_op=True),
        dist.all_reduce(torch.ones(9, dtype=torch.float64), async_op=True),
    ]
    for work in works:
        work.wait()
    dist.barrier()


dist.init_process_group("gloo")
group = dist.new_group([0, 1])
os.write(1, b"ready\n")
for rounds in (1, 2):
    while Path(sys.argv[1]).read_text().count("\n") < rounds:
        time.sleep(0.005)
    run_round(group)
    os.write(1, b"done\n")
time.sleep(600)
