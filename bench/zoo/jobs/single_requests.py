"""An embedding server that encodes the 16 requests of a turn one by one, or in the twin as one batch."""

import torch
from torch import Tensor, nn

from models import DEVICE, WIDTH
from pace import HEALTHY, step_done

layer = nn.TransformerEncoderLayer(WIDTH, 16, 4 * WIDTH, batch_first=True, device=DEVICE)
encoder = nn.TransformerEncoder(layer, 2).bfloat16().eval()
waiting = list(torch.randn(16, 1, 64, WIDTH, dtype=torch.bfloat16, device=DEVICE))


@torch.inference_mode()
def serve(requests: list[Tensor]) -> Tensor:
    if HEALTHY:
        states: Tensor = encoder(torch.cat(requests))
    else:
        states = torch.cat([encoder(request) for request in requests])  # fault
    return states.mean(1).cpu()


while True:
    serve(waiting)
    step_done()
