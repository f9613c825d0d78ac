"""One of two ranks that end each step together. Its arguments are a socket's descriptor that leads to the
other, and a file that says how many seconds a step takes. While that is 0, the step does not end."""

import itertools
import os
import sys
import time
from pathlib import Path

peer, pace = int(sys.argv[1]), Path(sys.argv[2])


def iteration(number):
    print("began", number, time.monotonic_ns(), flush=True)
    while not (seconds := float(pace.read_text())):
        time.sleep(0.02)
    time.sleep(seconds)
    os.write(peer, number.to_bytes(8, "little"))
    assert int.from_bytes(os.read(peer, 8), "little") == number


for number in itertools.count():
    iteration(number)
