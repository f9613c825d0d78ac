"""Streams and CUDA graphs, with stand-ins that let the same jobs run on a CPU."""

from collections.abc import Callable
from contextlib import AbstractContextManager

import torch
from torch import Tensor


class Stream:
    """A stream of its own. cuBLAS keeps a workspace per stream, so graphs captured on two can run at once."""

    def __init__(self, device: torch.device) -> None:
        self.cuda = None
        if device.type == "cuda":
            self.cuda = torch.cuda.Stream()
            # The new stream does not wait for the default one, which filled the weights and inputs.
            torch.cuda.synchronize()

    def current(self) -> AbstractContextManager[object]:
        return torch.cuda.stream(self.cuda)

    def warm_up(self, function: Callable[[], Tensor]) -> None:
        """Creates the handles and workspaces that cannot be created during a capture."""
        with self.current():
            for _ in range(2):
                function()


class Graph:
    """A function captured in the default, global error mode: no other thread may use CUDA meanwhile."""

    def __init__(self, function: Callable[[], Tensor], stream: Stream) -> None:
        self._function = function
        self._graph = None
        if stream.cuda is None:
            self._output = function()
            return
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph, stream=stream.cuda):
            self._output = function()

    def replay(self) -> Tensor:
        """Runs on the current stream."""
        if self._graph is None:
            return self._output.copy_(self._function())
        self._graph.replay()
        return self._output
