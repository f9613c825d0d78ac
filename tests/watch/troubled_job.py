"""A job whose troubles are set from its input, as in `delay = 0.1`. It answers each line with "done".

server   a step is a call of `handle`
trainer  PyTorch on $DEVICE; with $RANK, one of several ranks over gloo
"""

import os
import sys
import threading
import time

DEVICE = os.environ.get("DEVICE", "cpu")

delay, leak_bytes, steps = 0.005, 0, 0
is_idle = is_stuck = False
aside = None  # a function, which runs between two steps until this is None again
leaked = []


def obey():
    for line in sys.stdin:
        exec(line, globals())
        print("done", steps, flush=True)
    os._exit(0)


def read_batch():
    time.sleep(delay)
    if leak_bytes:
        leaked.append(b"x" * leak_bytes if DEVICE == "cpu" else torch.empty(leak_bytes // 4, device=DEVICE))
    while is_stuck:
        time.sleep(0.01)  # stuck here


def handle():
    read_batch()


def serve():
    while is_idle:
        time.sleep(0.01)
    handle()


def evaluate():
    with torch.no_grad():
        model(torch.ones(4, device=DEVICE))
    time.sleep(0.01)


def save():
    with open(os.devnull, "wb") as file:
        file.write(bytes(1 << 20))
    time.sleep(0.01)


def wait_for_long_kernel():
    globals()["aside"] = None
    torch.cuda._sleep(16_000_000_000)
    torch.cuda.synchronize()


def train():
    read_batch()
    loss = model(torch.ones(4, device=DEVICE)).sum()
    loss.backward()
    if "RANK" in os.environ:
        torch.distributed.all_reduce(model.weight.grad)
    optimizer.step()
    optimizer.zero_grad()
    while work := aside:
        work()


if sys.argv[1] == "trainer":
    import torch

    torch.set_num_threads(1)
    model = torch.nn.Linear(4, 1, device=DEVICE)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    if "RANK" in os.environ:
        torch.distributed.init_process_group("gloo")
step = train if sys.argv[1] == "trainer" else serve
step()
threading.Thread(target=obey, daemon=True).start()
print("ready", os.getpid(), flush=True)
while True:
    step()
    steps += 1
