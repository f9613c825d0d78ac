"""A training loop whose every third loss is infinite."""

import itertools
import time

import torch

weight = torch.ones(1, requires_grad=True)
optimizer = torch.optim.SGD([weight], lr=0.001)
for step in itertools.count():
    loss = weight.square().sum() + (float("inf") if step % 3 == 0 else 0.0)
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    if step == 0:
        print("ready", flush=True)
    time.sleep(0.02)
