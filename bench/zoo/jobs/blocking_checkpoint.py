"""Training that saves its output layer every ten steps, and waits until the file is on disk."""

import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import torch

from models import ON_GPU, Trainer, language_model
from pace import HEALTHY, step_done


def save(weights: torch.Tensor) -> None:
    with tempfile.TemporaryFile() as file:
        torch.save(weights, file)  # fault
        os.fsync(file.fileno())  # fault


model = language_model()
trainer = Trainer(model)
head = model.get_parameter("4.weight").detach()
staged = torch.empty(head.shape, pin_memory=ON_GPU)
writer = ThreadPoolExecutor(1)
for step in count(1):
    trainer.random_step().item()
    if step % 10 == 0:
        staged.copy_(head)
        if HEALTHY:
            writer.submit(save, staged)
        else:
            save(staged)  # fault
    step_done()
