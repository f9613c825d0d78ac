"""What the jobs of several ranks share. gloo lets them run on the CPU, or all on one card."""

import os

import torch
import torch.distributed as dist
from torch import nn

RANK = int(os.environ["RANK"])


def join(rendezvous: str = "env://", interface: str = "lo") -> None:
    torch.set_num_threads(1)
    os.environ["GLOO_SOCKET_IFNAME"] = interface
    dist.init_process_group("gloo", rendezvous, rank=RANK, world_size=int(os.environ["WORLD_SIZE"]))


def layers(count: int, width: int) -> nn.Module:
    return nn.Sequential(*(nn.Linear(width, width, bias=False) for _ in range(count)))


def train(model: nn.Module, optimizer: torch.optim.Optimizer, batch: torch.Tensor) -> None:
    optimizer.zero_grad()
    model(batch).square().mean().backward()
    optimizer.step()
