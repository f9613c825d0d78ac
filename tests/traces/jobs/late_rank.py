"""One rank, as RANK and WORLD_SIZE say: trains with DDP over gloo under torch.profiler.

Its arguments are the folder for the traces, the rank that sleeps in every step, and the number of steps."""

import os
import sys
import time

import torch
import torch.distributed as dist

SLEEP_S = 0.15

folder, late_rank, steps = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
dist.init_process_group(
    "gloo", f"file://{folder}.store", rank=int(os.environ["RANK"]), world_size=int(os.environ["WORLD_SIZE"])
)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(256, 128))


def step():
    if dist.get_rank() == late_rank:
        time.sleep(SLEEP_S)
    model(torch.ones(4, 256)).sum().backward()


# DDP arranges its buckets in the first two.
step()
step()
with torch.profiler.profile(record_shapes=True) as profile:
    dist.barrier()
    for _ in range(steps):
        step()
profile.export_chrome_trace(f"{folder}/rank{dist.get_rank()}.json")
dist.destroy_process_group()
