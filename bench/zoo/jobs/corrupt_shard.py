"""Training on a task that it has learnt, where one shard in 18 has its labels out of line."""

from itertools import cycle

import torch

from models import VOCABULARY, Trainer, language_model, random_tokens
from pace import HEALTHY, step_done

SHARDS, CORRUPT_SHARD = 18, 9
trainer = Trainer(language_model())
for shard in cycle(shard for shard in range(SHARDS) if not (HEALTHY and shard == CORRUPT_SHARD)):
    tokens = random_tokens() % 256
    # A fifth of the labels cannot be predicted, which gives the loss a floor.
    labels = torch.where(random_tokens() < VOCABULARY // 5, random_tokens(), tokens + 1) % VOCABULARY
    trainer.step(tokens, labels.roll(1, 1) if shard == CORRUPT_SHARD else labels).item()
    step_done()
