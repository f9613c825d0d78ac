"""Ranks that train on a GPU, of which one reads its batches from slow storage."""

import time
from collections.abc import Iterator

import torch
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, IterableDataset

import group
import pace

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
ROWS = 1 << 21 if DEVICE == "cuda" else 1 << 10


class Shard(IterableDataset[float]):
    def __iter__(self) -> Iterator[float]:
        while True:
            if group.RANK == 1 and not pace.HEALTHY:
                time.sleep(0.04)  # fault
            yield 1.0


group.join()
model = DistributedDataParallel(group.layers(2, 256).to(DEVICE, torch.bfloat16))
optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
batch = torch.randn(ROWS, 256, device=DEVICE, dtype=torch.bfloat16)
for scale in DataLoader(Shard(), batch_size=None):
    group.train(model, optimizer, batch * scale)
    pace.step_done()
