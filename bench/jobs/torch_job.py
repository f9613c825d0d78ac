"""A self-checking PyTorch job to attach to. protocol.py lists its commands."""

from collections.abc import Callable

import torch

import protocol
from decoding import EagerDecoding, GraphDecoding, MixedDecoding, RecapturedDecoding
from llama import FULL, TINY, Llama
from torch_profiling import TorchProfiling
from training import Training

THREADS = 4
WARM_UP_STEPS = 3

WORKLOADS: dict[str, Callable[[Llama], list[protocol.Step]]] = {
    "train": lambda model: [Training(model).step],
    "eager": lambda model: [EagerDecoding(model).step],
    "graph": lambda model: [GraphDecoding(model).step],
    "threads": lambda model: [MixedDecoding(model).step for _ in range(THREADS)],
    "recapture": lambda model: [RecapturedDecoding(model).step],
}


def main() -> None:
    parser = protocol.argument_parser(__doc__)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda", help="cpu runs a tiny model")
    options = parser.parse_args()

    torch.manual_seed(0)
    torch.set_num_threads(1)
    # cuDNN's attention takes seconds to plan; the flash kernel needs no plan.
    torch.backends.cuda.enable_cudnn_sdp(False)
    model = Llama(FULL if options.device == "cuda" else TINY, torch.device(options.device))
    steps = WORKLOADS[options.workload](model)
    # A job that is not repeatable by itself must fail here, before any profiler can be blamed.
    for step in steps:
        for index in range(WARM_UP_STEPS):
            step(index)
    protocol.serve(steps, options, TorchProfiling().commands())


if __name__ == "__main__":
    main()
