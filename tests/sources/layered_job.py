"""A training loop that every source but the GPU's has something to say about. Usage: layered_job.py LIBNVTX.

It trains from the same start again and again, and ends if a loss differs from the first round's."""

import ctypes
import gc
import os
import socket
import sys
import time

import torch

nvtx = ctypes.CDLL(sys.argv[1])
torch.set_num_threads(1)
torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.GELU(), torch.nn.Linear(64, 1))
first_weights = {name: value.clone() for name, value in model.state_dict().items()}
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
batches = torch.utils.data.DataLoader(torch.randn(96, 64), 32)
server = socket.create_server(("127.0.0.1", 0))
sender = socket.create_connection(server.getsockname())
receiver = server.accept()[0]
log = ctypes.CDLL(None).memfd_create(b"log", 0)


def innermost():
    os.fsync(log)
    time.sleep(0.004)


def marker():
    with torch.profiler.record_function("marker"):
        nvtx.nvtxRangePushA(b"marker range")
        innermost()
        nvtx.nvtxRangePop()


def train_round():
    model.load_state_dict(first_weights)
    for batch in batches:
        loss = model(batch).square().mean()
        marker()
        loss.backward()
        sender.sendall(bytes(1000))
        receiver.recv(1000, socket.MSG_WAITALL)
        gc.collect(0)
        optimizer.step()
        optimizer.zero_grad()
        yield loss.item()


expected = list(train_round())
print("ready", *expected, flush=True)
while True:
    assert list(train_round()) == expected
    print("round", sys.getprofile(), len(gc.callbacks), flush=True)
