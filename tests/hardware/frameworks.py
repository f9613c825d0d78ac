"""GPU jobs in Python. Usage: frameworks.py NAME. Each answers a line of input with one checked step."""

import os
import sys


def torch_step():
    import torch

    x = torch.ones(256, 256, device="cuda")

    def step():
        assert (x @ x).sum().item() == 256**3

    return step


def loader_step():
    """Forks new workers for each step."""
    import torch

    def step():
        batches = torch.utils.data.DataLoader(range(8), 4, num_workers=2, multiprocessing_context="fork")
        assert sum(batch.cuda().sum().item() for batch in batches) == 28

    return step


def profiler_step():
    """Runs its own torch.profiler over each step but the first."""
    import torch
    import torch._inductor.config  # or the profiler would take seconds to import it

    inner, steps = torch_step(), []

    def step():
        if not steps:
            return steps.append(inner())
        with torch.profiler.profile() as profile:
            inner()
        assert any(event.device_type.name == "CUDA" for event in profile.events())

    return step


def jax_step():
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax

    x, square = jax.numpy.ones((256, 256)), jax.jit(lambda x: (x @ x).sum())

    def step():
        assert square(x) == 256**3

    return step


def cupy_step():
    import cupy

    x = cupy.ones((256, 256), "float32")

    def step():
        assert (x @ x).sum().item() == 256**3

    return step


step = globals()[f"{sys.argv[1]}_step"]()
step()
print("ready", flush=True)
for _ in sys.stdin:
    step()
    print("ok", flush=True)
