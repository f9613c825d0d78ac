"""Two ranks in lockstep over gloo, whose steps bear their numbers. The argument is a file to meet at."""

import itertools
import os
import sys
import time

import torch
import torch.distributed as dist
from torch.profiler import record_function


def step(number):
    with record_function(f"step {number}"):
        dist.all_reduce(model(torch.ones(4)).detach())
        time.sleep(0.01)


model = torch.nn.Linear(4, 4)
rank = int(os.fork() == 0)
dist.init_process_group("gloo", init_method=f"file://{sys.argv[1]}", rank=rank, world_size=2)
step(-1)
if rank == 0:
    print("ready", flush=True)
for number in itertools.count():
    step(number)
