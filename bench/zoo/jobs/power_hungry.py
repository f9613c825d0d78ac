"""Large products, which draw more than the card's power limit. The twin's are thin, and wait for memory."""

import torch

from models import DEVICE, WIDTH
from pace import HEALTHY, step_done

keys = torch.randn(64 * WIDTH, 4 * WIDTH, dtype=torch.bfloat16, device=DEVICE)
queries = keys[: 8 if HEALTHY else WIDTH // 4]
while True:
    for _ in range(16):
        similarity = queries @ keys.T
    similarity.amax().item()
    step_done()
