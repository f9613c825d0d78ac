"""Training that scores a sample against its reference after each step, while the GPU has nothing to do."""

import random
from difflib import SequenceMatcher

from models import Trainer, language_model, random_tokens
from pace import HEALTHY, step_done

random.seed(0)
sample, reference = (random.choices(range(30), k=800) for _ in range(2))
scores = []
trainer = Trainer(language_model())
while True:
    tokens = random_tokens(32)
    loss = trainer.step(tokens, tokens.roll(-1, 1))
    if not HEALTHY:
        loss.item()
    scores.append(SequenceMatcher(None, sample, reference, autojunk=False).ratio())  # fault
    if HEALTHY:
        loss.item()
    step_done()
