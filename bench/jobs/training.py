"""A training run that starts over every few steps, so that each loss has a known value."""

import torch
from torch.nn import functional

from llama import Llama
from protocol import WrongOutputError

PERIOD = 3


class Training:
    def __init__(self, model: Llama) -> None:
        self._model = model
        self._weights = [weight for weight in model.parameters() if weight.requires_grad]
        self._first_weights = [weight.detach().clone() for weight in self._weights]
        self._optimizer = torch.optim.AdamW(self._weights, lr=1e-3, fused=True)
        batches = model.random_tokens(PERIOD, model.shape.training_batch, model.shape.context)
        self._batches = [(batch, batch.roll(-1, dims=1).flatten()) for batch in batches]
        self._losses = [self._train(phase) for phase in range(PERIOD)]

    def step(self, index: int) -> None:
        phase = index % PERIOD
        if phase == 0:
            self._start_over()
        if self._train(phase) != self._losses[phase]:
            raise WrongOutputError(index)

    def _train(self, phase: int) -> float:
        tokens, targets = self._batches[phase]
        loss = functional.cross_entropy(self._model(tokens).flatten(0, 1).float(), targets)
        loss.backward()
        self._optimizer.step()
        self._optimizer.zero_grad()
        return loss.item()

    def _start_over(self) -> None:
        with torch.no_grad():
            torch._foreach_copy_(list(self._weights), self._first_weights)
            for name in ("step", "exp_avg", "exp_avg_sq"):
                torch._foreach_zero_([state[name] for state in self._optimizer.state.values()])
