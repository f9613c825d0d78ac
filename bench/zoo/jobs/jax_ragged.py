"""A JAX training step that is traced again for each new batch size. The twin pads its batches."""

import os
from itertools import cycle

import numpy as np

from pace import HEALTHY, step_done

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
# Tuning would only make each compilation longer.
os.environ["XLA_FLAGS"] = "--xla_gpu_autotune_level=0 --xla_gpu_enable_triton_gemm=false"
import jax

WIDTH, MOST_ROWS = 4096, 16384


def loss_of(weights: jax.Array, rows: int) -> jax.Array:
    x = jax.numpy.tile(weights[:1], (rows, 1))
    for _ in range(4):
        x = jax.numpy.tanh(x @ weights)
    return x.mean()


@jax.jit  # type: ignore[untyped-decorator]
def update(weights: jax.Array, row_weights: jax.Array) -> jax.Array:
    return weights - row_weights.mean() * jax.grad(loss_of)(weights, len(row_weights))


def train_step(weights: jax.Array, rows: int) -> jax.Array:
    row_weights = np.full(rows, 1e-3, jax.numpy.bfloat16)
    if HEALTHY:
        row_weights = np.pad(row_weights, (0, MOST_ROWS - rows))
    return update(weights, row_weights).block_until_ready()  # fault


state = jax.numpy.eye(WIDTH, dtype=jax.numpy.bfloat16)
for size in cycle(range(MOST_ROWS, MOST_ROWS // 2, -8)):
    state = train_step(state, size)
    step_done()
