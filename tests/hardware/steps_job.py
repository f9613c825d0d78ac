"""Trains on a GPU, with every synchronisation an error. Each line of input names a way to train."""

import json
import sys
import threading
import time

import torch

STEPS = 6
LONG_KERNEL_CYCLES = 200_000_000  # about 0.1 s

model = torch.nn.Sequential(torch.nn.Linear(256, 256), torch.nn.Linear(256, 1)).cuda()
graphed = torch.compile(model, backend="cudagraphs")
optimizer = torch.optim.SGD(model.parameters(), 0.01, fused=True)
scaler = torch.amp.GradScaler()
batch = torch.randn(64, 256, device="cuda")
losses = torch.zeros(STEPS, device="cuda")
warmed_up = set()


def plain(number, forward=model):
    loss = forward(batch).square().mean()
    loss.backward()
    losses[number].copy_(loss.detach())
    loss.detach().zero_()
    optimizer.step()
    optimizer.zero_grad()


def behind(number):
    torch.cuda._sleep(LONG_KERNEL_CYCLES)
    plain(number)


def scaled(number):
    with torch.autocast("cuda"):
        loss = model(batch).square().mean()
    losses[number].copy_(loss.detach())
    scaler.scale(loss).backward()
    scaler.step(optimizer)
    scaler.update()
    optimizer.zero_grad()


def compiled(number):
    torch.compiler.cudagraph_mark_step_begin()
    plain(number, graphed)


def capturing(number):
    """Captures a backward pass of its own, on another thread, before each step."""

    def capture():
        weight = torch.ones((), device="cuda", requires_grad=True)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.stream(torch.cuda.Stream()):
            graph.capture_begin()
            (weight * 2).backward()
            graph.capture_end()
        graphs.append(graph)

    graphs = []
    thread = threading.Thread(target=capture)
    thread.start()
    thread.join()
    assert graphs
    plain(number)


def run(way):
    torch.cuda.set_sync_debug_mode("error" if way in warmed_up else "default")
    warmed_up.add(way)
    began = time.monotonic()
    for number in range(STEPS):
        way(number)
    launched = time.monotonic()
    torch.cuda.set_sync_debug_mode("default")
    values = losses.tolist()
    return {"losses": values, "host_s": launched - began, "all_s": time.monotonic() - began}


for line in sys.stdin:
    result = run(globals()[line.strip()])
    print("ran", json.dumps({**result, "bytes": torch.cuda.memory_allocated()}), flush=True)
