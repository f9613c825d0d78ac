"""Training with a compiled loss that is specialised to each sequence length, of which there are many."""

from itertools import cycle

import torch
from torch.nn import functional

from models import CONTEXT, language_model, mixed_precision, random_tokens
from pace import HEALTHY, step_done

torch._dynamo.config.recompile_limit = 256
# cuDNN's attention would build a plan for each length too.
torch.backends.cuda.enable_cudnn_sdp(False)


@torch.compile(dynamic=HEALTHY, backend="aot_eager")
def loss_with_penalty(logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    wide = logits.flatten(0, 1).float()
    return functional.cross_entropy(wide, targets.flatten()) + 1e-4 * wide.logsumexp(-1).square().mean()


model = language_model()
optimizer = torch.optim.AdamW(model.parameters(), lr=2e-4, fused=True)
for length in cycle(range(CONTEXT - 1, CONTEXT // 2, -1)):
    tokens = random_tokens()[:, :length].contiguous()
    with mixed_precision():
        logits = model(tokens)
    loss = loss_with_penalty(logits, tokens.roll(-1, 1))  # fault
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    loss.item()
    step_done()
