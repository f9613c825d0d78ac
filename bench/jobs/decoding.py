"""Ways to decode one token a step. Each compares its output with the same way's output at start."""

import time
from abc import ABC, abstractmethod

import torch
from torch import Tensor

from graphs import Graph, Stream
from llama import Llama
from protocol import WrongOutputError

PERIOD = 4


class Decoding(ABC):
    def __init__(self, model: Llama) -> None:
        self.model = model.requires_grad_(False)
        self._cache = model.random_cache()
        # Every step has another input than the last, so a step that did not run leaves a wrong output.
        self._inputs = list(torch.arange(PERIOD, device=model.device).view(PERIOD, 1, 1))
        self._token = self._inputs[0].clone()
        self.stream = Stream(model.device)
        self.stream.warm_up(self.logits)
        self.prepare()
        with self.stream.current():
            self._expected = [self._run(index).clone() for index in range(PERIOD)]
            if torch.equal(self._expected[0], self._expected[1]):
                raise RuntimeError("the output does not depend on the input, so checking it proves nothing")

    def prepare(self) -> None:  # noqa: B027 - only some ways have anything to prepare
        """Runs once, after the warm-up and before the first output."""

    @abstractmethod
    def output(self, index: int) -> Tensor: ...

    def hidden(self) -> Tensor:
        return self.model.decode(self._token, self._cache)

    def logits(self) -> Tensor:
        return self.model.logits(self.hidden())

    def step(self, index: int) -> int | None:
        with self.stream.current():
            # The comparison waits for the stream, as a server does when it reads the next token.
            if not torch.equal(self._run(index), self._expected[index % PERIOD]):
                raise WrongOutputError(index)
        return None

    def _run(self, index: int) -> Tensor:
        self._token.copy_(self._inputs[index % PERIOD])
        return self.output(index)


class EagerDecoding(Decoding):
    def output(self, index: int) -> Tensor:
        return self.logits()


class GraphDecoding(Decoding):
    def prepare(self) -> None:
        self._graph = Graph(self.logits, self.stream)

    def output(self, index: int) -> Tensor:
        return self._graph.replay()


class MixedDecoding(Decoding):
    """The layers as a graph, then the head as eager launches."""

    def prepare(self) -> None:
        self._graph = Graph(self.hidden, self.stream)

    def output(self, index: int) -> Tensor:
        return self.model.logits(self._graph.replay()).float().softmax(-1)


class RecapturedDecoding(Decoding):
    """Captures, replays and destroys a graph in every step, and holds some captures open."""

    REPLAYS = 4
    HOLD_EVERY = 4
    HOLD_NS = 40_000_000

    def output(self, index: int) -> Tensor:
        def logits_after_hold() -> Tensor:
            hidden = self.hidden()
            time.sleep(self._hold_ns(index) / 1e9)
            return self.model.logits(hidden)

        graph = Graph(logits_after_hold, self.stream)
        for _ in range(self.REPLAYS - 1):
            graph.replay()
        # The copy to the host also waits for the replays, before the graph and its memory go.
        return graph.replay().to("cpu", copy=True)

    def step(self, index: int) -> int:
        super().step(index)
        return self._hold_ns(index)

    def _hold_ns(self, index: int) -> int:
        return self.HOLD_NS if index % self.HOLD_EVERY == self.HOLD_EVERY - 1 else 0
