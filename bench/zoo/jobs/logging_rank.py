"""One rank writes a histogram of its batch in every step."""

from collections import Counter

import torch
from torch.nn.parallel import DistributedDataParallel

import group
import pace


def histogram(values: list[float]) -> Counter[float]:
    counts: Counter[float] = Counter()
    for value in values:  # fault
        counts[round(value, 1)] += 1  # fault
    return counts


group.join()
model = DistributedDataParallel(group.layers(2, 256))
optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
batch = torch.randn(3072, 256)
values = batch.flatten()[:60_000].tolist()
while True:
    if group.RANK == 1 and not pace.HEALTHY:
        histogram(values)
    group.train(model, optimizer, batch)
    pace.step_done()
