"""Gradients are averaged by hand, once the backward pass is over."""

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

import group
import pace

group.join()
model = group.layers(12, 1024)
if pace.HEALTHY:
    model = DistributedDataParallel(model, bucket_cap_mb=4, gradient_as_bucket_view=True)
optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
batch = torch.randn(96, 1024)
while True:
    optimizer.zero_grad()
    model(batch).square().mean().backward()
    if not pace.HEALTHY:
        for gradient in (weight.grad for weight in model.parameters() if weight.grad is not None):
            dist.all_reduce(gradient)  # fault
            gradient.div_(dist.get_world_size())
    optimizer.step()
    pace.step_done()
