"""A model, run eagerly and compiled, on the device in argv[1]. Each line of input names what to do."""

import json
import re
import sys
import tempfile
from pathlib import Path

import torch
from torch._dynamo.utils import counters

DEVICE, BACKEND = sys.argv[1:]
torch.set_num_threads(1)
torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.ReLU(), torch.nn.Linear(4, 4)).to(DEVICE)
BATCH = torch.ones(2, 4, device=DEVICE)


def eager():
    return model(BATCH).sum().item()


@torch.compile(backend=BACKEND)
def train_step(batch):
    hidden = model(batch)
    torch._dynamo.graph_break()
    return hidden.sin().sum()


def compiled(batch=BATCH):
    return {"losses": [train_step(batch).item() for _ in range(3)], "frames": dict(counters["frames"])}


def compiled_anew():
    return compiled(BATCH[0])


def profiled():
    with torch.profiler.profile(
        activities=[torch.profiler.ProfilerActivity.CPU], with_stack=True
    ) as profiler:
        eager()
    with tempfile.NamedTemporaryFile("r", suffix=".json") as trace:
        profiler.export_chrome_trace(trace.name)
        return sorted(re.findall(r'"(nn.Module: \w+)"', Path(trace.name).read_text()))


print("ready", flush=True)
for line in sys.stdin:
    print("played", json.dumps(globals()[line.strip()]()), flush=True)
