"""Training on stored embeddings, which are copied to the GPU from ordinary host memory."""

from itertools import cycle

import torch

from models import CONTEXT, DEVICE, ON_GPU, WIDTH, Trainer, language_model, random_tokens
from pace import HEALTHY, step_done

batches = [torch.rand(16, CONTEXT, WIDTH) for _ in range(4)]
if HEALTHY and ON_GPU:
    batches = [batch.pin_memory() for batch in batches]
trainer = Trainer(language_model()[1:])
for batch in cycle(batches):
    embeddings = batch.to(DEVICE, non_blocking=HEALTHY)  # fault
    trainer.step(embeddings, random_tokens()).item()
    step_done()
