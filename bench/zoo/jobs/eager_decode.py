"""A Llama that decodes one token at a time: eagerly, or in the twin by replaying a CUDA graph."""

from dataclasses import replace

import torch

from graphs import Graph, Stream
from llama import FULL, TINY, Llama
from models import DEVICE, ON_GPU
from pace import HEALTHY, step_done

model = Llama(replace(FULL, layers=4) if ON_GPU else TINY, DEVICE).requires_grad_(False)
cache, token = model.random_cache(), model.random_tokens(1, 1)


def forward() -> torch.Tensor:
    return token.copy_(model.logits(model.decode(token, cache)).argmax(-1))


stream = Stream(DEVICE)
stream.warm_up(forward)
run = Graph(forward, stream).replay if HEALTHY else forward


def next_token() -> float:
    return run().item()


while True:
    next_token()
    step_done()
