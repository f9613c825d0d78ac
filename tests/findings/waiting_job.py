"""Trains on the CPU with the fault that the last line of its input names. Comments mark the lines."""

import gc
import itertools
import os
import queue
import socket
import threading
import time

import torch
from torch.utils.data import DataLoader, Dataset

torch.set_num_threads(1)
scenes = ["resting"]


class Model(torch.nn.Linear):
    def forward(self, inputs):
        time.sleep(0.02)  # as long as a real model takes, at no cost to the other tests
        return super().forward(inputs).relu().tanh().sigmoid()


class Rows(Dataset):
    def __len__(self):
        return 100_000

    def __getitem__(self, index):
        time.sleep(0.025)  # rows
        return ONES


ONES = torch.ones(4)
model = Model(4, 4)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)


def train(inputs=ONES):
    model(inputs).sum().backward()
    optimizer.step()


def playing():
    mine = scene
    return itertools.takewhile(lambda _: scenes[-1] == mine, itertools.count())


def healthy():
    for _ in playing():
        train()


def loader(workers=0):
    for _, inputs in zip(playing(), DataLoader(Rows(), batch_size=2, num_workers=workers)):
        train(inputs)


def slow_workers():
    loader(workers=1)


def fetch_rows():
    time.sleep(0.02)  # fetch_rows
    return ONES


def own_loader():
    for _ in playing():
        train(fetch_rows())


def producer():
    rows = queue.Queue(2)
    threading.Thread(target=lambda: [rows.put(fetch_rows() + fetch_rows()) for _ in playing()]).start()
    for _ in playing():
        try:
            train(rows.get(timeout=1))
        except queue.Empty:
            return


def garbage():
    heap = [[] for _ in range(100_000)]
    for _ in playing():
        train()
        gc.collect()  # garbage
    heap.clear()


def spin():
    for _ in playing():
        _ = [number * number for number in range(20_000)]  # busy_thread


def busy_thread():
    threading.Thread(target=spin).start()
    healthy()


def pause():
    for _ in playing():
        train()
        time.sleep(0.02)  # pause


def pause_beside_a_busy_thread():
    threading.Thread(target=spin).start()
    for _ in playing():
        train()
        time.sleep(0.15)  # pause_beside_a_busy_thread


def pause_without_optimizer():
    for _ in playing():
        model(ONES).sum().backward()
        time.sleep(0.02)  # pause_without_optimizer


def computing():
    """Operators outside any module are the model too."""
    for _ in playing():
        train(torch.ones(400, 400).matrix_power(256)[0, :4].sign())


def scale(inputs, factor):
    return inputs * factor


def recompiling():
    torch._dynamo.config.recompile_limit = torch._dynamo.config.accumulated_recompile_limit = 10_000
    compiled = torch.compile(scale, backend="eager", dynamic=False)
    for step in playing():
        train(compiled(ONES, step))  # recompiling


def answer(request):
    with torch.no_grad():
        model(ONES * len(request))


def idle_server():
    client, server = socket.socketpair()
    threading.Thread(target=lambda: [(time.sleep(0.1), client.send(b"?")) for _ in playing()]).start()
    for _ in playing():
        answer(server.recv(1))


def resting():
    for _ in playing():
        time.sleep(0.01)


def listen():
    # A forked worker closes sys.stdin, and would wait for its lock.
    for line in os.fdopen(os.dup(0)):
        scenes.append(line.strip())


threading.Thread(target=listen, daemon=True).start()
while True:
    scene = scenes[-1]
    print("playing", scene, flush=True)
    globals()[scene]()
