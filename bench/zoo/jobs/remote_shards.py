"""Training whose one loader worker waits for a slow store. The twin has three, which wait side by side."""

import time
from collections.abc import Iterator

import torch
from torch.utils.data import DataLoader, IterableDataset

from models import CONTEXT, DEVICE, ON_GPU, VOCABULARY, Trainer, language_model
from pace import HEALTHY, step_done

STORE_LATENCY_S = 0.03


class Shards(IterableDataset[torch.Tensor]):
    def __iter__(self) -> Iterator[torch.Tensor]:
        while True:
            time.sleep(STORE_LATENCY_S)  # fault
            yield torch.randint(VOCABULARY, (16, CONTEXT))


trainer = Trainer(language_model())
batches = iter(DataLoader(Shards(), batch_size=None, num_workers=3 if HEALTHY else 1, pin_memory=ON_GPU))
while True:
    tokens = next(batches).to(DEVICE)  # fault
    trainer.step(tokens, tokens.roll(-1, 1)).item()
    step_done()
