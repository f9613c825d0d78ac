"""A deep network that tests each weight for infinities with an `if`. The twin tests them all at once."""

import torch
from torch import nn

from models import DEVICE, WIDTH, Trainer
from pace import HEALTHY, step_done

model = nn.Sequential(*(nn.Linear(WIDTH, WIDTH, device=DEVICE) for _ in range(20)))
trainer = Trainer(model)
weights = list(model.parameters())
features = torch.randn(4 * WIDTH, WIDTH, device=DEVICE)
labels = torch.randint(WIDTH, (4 * WIDTH,), device=DEVICE)
while True:
    trainer.step(features, labels)
    if HEALTHY:
        assert torch.nn.utils.get_total_norm(weights).isfinite()
    else:
        for weight in weights:
            if not weight.isfinite().all():  # fault
                raise FloatingPointError
    step_done()
