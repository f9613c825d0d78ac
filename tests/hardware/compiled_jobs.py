"""Training loops that a compiler has rewritten. Usage: compiled_jobs.py jax|default|reduce-overhead.

Each trains from the same start again and again, and ends if a loss differs from the first round's."""

import itertools
import os
import sys

ROUND = 4


def jax_round():
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax
    from jax import numpy as jnp

    keys = jax.random.split(jax.random.key(0), 4)
    first = [jax.random.normal(key, (2048, 2048), jnp.bfloat16) / 45 for key in keys[:3]]
    batch = jax.random.normal(keys[3], (4096, 2048), jnp.bfloat16)

    def loss_of(weights):
        x = batch
        for weight in weights:
            x = jax.nn.gelu(x @ weight)
        return (x.astype(jnp.float32) ** 2).mean()

    @jax.jit
    def update(weights):
        loss, gradients = jax.value_and_grad(loss_of)(weights)
        return [weight - gradient for weight, gradient in zip(weights, gradients)], loss

    def train_step(weights):
        weights, loss = update(weights)
        return weights, float(loss)

    def run():
        weights = first
        for _ in range(ROUND):
            weights, loss = train_step(weights)
            yield loss

    return run


def torch_round(mode):
    import torch

    torch.manual_seed(0)
    layers = [layer for _ in range(3) for layer in (torch.nn.Linear(2048, 2048), torch.nn.GELU())]
    model = torch.nn.Sequential(*layers).cuda().bfloat16()
    first = {name: value.clone() for name, value in model.state_dict().items()}
    batch = torch.randn(4096, 2048, device="cuda", dtype=torch.bfloat16)
    optimizer = torch.optim.SGD(model.parameters(), lr=1)
    loss_of = torch.compile(lambda x: model(x).float().square().mean(), mode=mode)

    def run():
        model.load_state_dict(first)
        for _ in range(ROUND):
            loss = loss_of(batch)
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            yield loss.item()
        torch._dynamo.config.error_on_recompile = True

    return run


run_round = jax_round() if sys.argv[1] == "jax" else torch_round(sys.argv[1])
list(run_round())
expected = list(run_round())
print("ready", *expected, flush=True)
for number in itertools.count():
    assert list(run_round()) == expected
    if number % 20 == 0:
        print("round", flush=True)
