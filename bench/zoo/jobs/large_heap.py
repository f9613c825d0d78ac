"""Training beside a large index of samples, all of which each full garbage collection walks."""

import gc
from collections import deque

from models import Trainer, language_model
from pace import HEALTHY, step_done

index = [[sample, sample * 512] for sample in range(400_000)]
recent: deque[list[list[int]]] = deque(maxlen=4)
trainer = Trainer(language_model())
if HEALTHY:
    gc.freeze()
    gc.disable()
while True:
    loss = trainer.random_step()
    recent.append([[start, start + 8] for start in range(25_000)])  # fault
    loss.item()
    step_done()
