"""Only rank 0 writes checkpoints, and it alone then calls the barrier."""

import io

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

import group
import pace


def save_checkpoint() -> None:
    torch.save(model.state_dict(), io.BytesIO())
    if not pace.HEALTHY:
        dist.barrier()  # fault


group.join()
model = DistributedDataParallel(group.layers(2, 256))
optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
batch = torch.randn(8192, 256)
while True:
    group.train(model, optimizer, batch)
    if pace.step_done() and group.RANK == 0:
        save_checkpoint()
