"""A process without PyTorch that stands still, as its argument says."""

import asyncio
import queue
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

first, second = threading.Lock(), threading.Lock()


def deadlock():
    both = threading.Barrier(2)

    def other():
        with second:
            both.wait()
            with first:  # other
                pass

    threading.Thread(target=other).start()
    with first:
        both.wait()
        with second:  # deadlock
            pass


def held_by_a_worker():
    def work():
        while True:
            until = time.monotonic() + 0.01
            while time.monotonic() < until:
                pass
            time.sleep(0.02)

    first.acquire()
    threading.Thread(target=work).start()
    first.acquire()


def sleeping():
    time.sleep(600)


def serving():
    pool = ThreadPoolExecutor(2)
    pool.submit(queue.SimpleQueue().get)
    pool.submit(asyncio.run, asyncio.sleep(600))
    socket.create_server(("127.0.0.1", 0)).accept()


print("ready", flush=True)
globals()[sys.argv[1]]()
