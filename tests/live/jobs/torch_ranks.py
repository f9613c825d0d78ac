"""For torchrun: all-reduces over gloo and checks the sum, until the file named by its argument exists."""

import os
import sys
import time

import torch
import torch.distributed as dist


def reduce_once():
    values = torch.tensor([dist.get_rank() + 1, os.path.exists(sys.argv[1])])
    dist.all_reduce(values)
    assert values[0] == sum(range(dist.get_world_size() + 1))
    time.sleep(0.002)
    return not values[1]


dist.init_process_group("gloo")
reduce_once()
os.write(1, f"rank {dist.get_rank()} {os.getpid()}\n".encode())
while reduce_once():
    pass
dist.destroy_process_group()
