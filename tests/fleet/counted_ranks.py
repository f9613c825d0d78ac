"""One rank of a real data-parallel job over gloo. It prints each step's loss, which no other step has."""

import itertools
import os
import sys
import time

import torch
import torch.distributed as dist

torch.set_num_threads(1)
dist.init_process_group(
    "gloo", init_method=f"file://{sys.argv[1]}", rank=int(os.environ["RANK"]), world_size=2
)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=1e-6)
for step in itertools.count():
    # The ranks take turns to be late.
    time.sleep(0.1 + 0.05 * ((step + dist.get_rank()) % 2))
    loss = model(torch.ones(4, 8)).sum() + 10 * step
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    print("step", step, loss.item(), flush=True)
