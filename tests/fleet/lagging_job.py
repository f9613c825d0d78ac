"""For torchrun: trains under DDP, and prints each step as JSON. The last rank is late to every one."""

import itertools
import json
import os
import time

import torch
import torch.distributed as dist

LAG_S = 0.15

dist.init_process_group("gloo")
rank = dist.get_rank()
torch.manual_seed(rank)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(64, 32))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)


def load_batch():
    if rank == dist.get_world_size() - 1:
        time.sleep(LAG_S)
    return torch.randn(8, 64)


for step in itertools.count():
    loss = model(load_batch()).square().mean()
    loss.backward()
    before_ns = time.monotonic_ns()
    optimizer.step()
    said = {
        "step": step,
        "pid": os.getpid(),
        "loss": loss.item(),
        "ended_ns": [before_ns, time.monotonic_ns()],
    }
    optimizer.zero_grad()
    print(json.dumps(said), flush=True)
