"""Runs a model about 60 frames deep beside 20 idle threads. Without PyTorch, plain classes call alike."""

import json
import threading

try:
    import torch
except ImportError:
    torch = None


class PlainModule:
    def __call__(self, x):
        return self.call(x)

    def call(self, x):
        return self.forward(x)


def leaf(x):
    for _ in range(100):
        x = torch.tanh(x @ x) if torch else sum(range(1000))
    return x


def nest(inner):
    """Each level has a forward of its own, as in a real model."""
    scope = {"inner": inner}
    exec("def forward(self, x): return inner(x)", scope)
    return type("Block", (torch.nn.Module if torch else PlainModule,), {"forward": scope["forward"]})()


for _ in range(20):
    threading.Thread(target=threading.Event().wait, daemon=True).start()
model = leaf
for _ in range(20):
    model = nest(model)
if torch:
    torch.set_num_threads(1)
data = torch.eye(64) if torch else 0
print(json.dumps({"model": "PyTorch" if torch else "plain"}), flush=True)
while True:
    model(data)
