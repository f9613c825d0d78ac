"""Encodes 512 requests a step, in groups of the size that the last line of its input gave."""

import select
import sys

import torch

torch.set_num_threads(1)
model = torch.nn.Sequential(torch.nn.Linear(16, 32), torch.nn.GELU(), torch.nn.Linear(32, 16))
requests = torch.randn(512, 16)


def serve(size):
    with torch.inference_mode():
        for group in requests.split(size):
            model(group)


size = 512
serve(size)
print("ready", flush=True)
while True:
    if select.select([sys.stdin], [], [], 0.002)[0]:
        size = int(input())
        print("size", size, flush=True)
    serve(size)
