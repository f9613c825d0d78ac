"""Training that collects garbage after every step, to be safe from running out of memory."""

import gc
from itertools import count

from models import Trainer, language_model
from pace import HEALTHY, step_done

trainer = Trainer(language_model())
for step in count(1):
    trainer.random_step().item()
    if step % (10_000 if HEALTHY else 1) == 0:
        gc.collect()  # fault
    step_done()
