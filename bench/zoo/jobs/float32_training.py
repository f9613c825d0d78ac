"""A transformer that trains in plain float32, so that its products do not use the tensor cores."""

from models import Trainer, language_model, random_tokens
from pace import HEALTHY, step_done

trainer = Trainer(language_model(), in_bfloat16=HEALTHY)
while True:
    tokens = random_tokens(8)
    trainer.step(tokens, tokens.roll(-1, 1)).item()
    step_done()
