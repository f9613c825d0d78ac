"""Large products of random numbers, which draw more than the card's power limit. The twin's are of zeros."""

import torch

from models import DEVICE, WIDTH
from pace import HEALTHY, step_done

make = torch.zeros if HEALTHY else torch.randn
queries, keys = make(2, 4 * WIDTH, 4 * WIDTH, dtype=torch.bfloat16, device=DEVICE)
while True:
    for _ in range(16):
        similarity = queries @ keys.T
    similarity.amax().item()
    step_done()
