"""In each step, two threads want the same CPU."""

import hashlib
import os
import threading
import time

DATA = bytes(3_000_000)


def step():
    rival = threading.Thread(target=hashlib.md5, args=[DATA])
    rival.start()
    hashlib.md5(DATA)
    rival.join()


os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
print("ready", flush=True)
while True:
    step()
    time.sleep(0.01)
