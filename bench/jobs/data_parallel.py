"""One rank, as RANK and WORLD_SIZE say: trains over gloo until it is killed. The ranks meet in a file."""

import itertools
import os
import sys
import time

import torch
import torch.distributed as dist

# Stands for the time that a GPU would compute in.
REST_S = 0.05

torch.set_num_threads(1)
dist.init_process_group(
    "gloo", f"file://{sys.argv[1]}", rank=int(os.environ["RANK"]), world_size=int(os.environ["WORLD_SIZE"])
)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.TransformerEncoderLayer(64, 4, 128))
optimizer = torch.optim.AdamW(model.parameters())
for step in itertools.count():
    optimizer.zero_grad()
    model(torch.randn(16, 4, 64)).square().mean().backward()
    optimizer.step()
    time.sleep(REST_S)
    if step == 2:
        print("ready", flush=True)
