"""A launcher of three ranks: one works, one sleeps, and one sleeps while it holds the GIL."""

import ctypes
import os
import subprocess
import sys
import time


def work():
    while True:
        sum(range(1000))


def rest():
    time.sleep(3600)


def block_with_gil():
    ctypes.PyDLL(None).sleep(3600)


if "RANK" in os.environ:
    os.write(1, f"rank {os.environ['RANK']} {os.getpid()}\n".encode())
    [work, rest, block_with_gil][int(os.environ["RANK"])]()
else:
    variables = [{"RANK": str(rank), "WORLD_SIZE": "3"} for rank in range(3)]
    for rank in [subprocess.Popen([sys.executable, __file__], env=each) for each in variables]:
        rank.wait()
