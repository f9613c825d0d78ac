"""Python calls C, which calls Python, which calls C. The last function tells which Python frames are true.

Each line of input gives the turns of one native call, and the seconds of CPU time to go on for.
"""

import ctypes
import sys
import threading
import time

library = ctypes.CDLL(sys.argv[1])
callback = ctypes.CFUNCTYPE(None)
turns = ctypes.c_long()


def inner_left():
    library.work_left(turns)


def inner_right():
    library.work_right(turns)


def left(inner=callback(inner_left)):  # noqa: B008
    library.call_back(inner)


def right(inner=callback(inner_right)):  # noqa: B008
    library.call_back(inner)


def alternate(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        left()
        right()


def rest():
    time.sleep(1000)


def main():
    threading.Thread(target=lambda: library.call_back(callback(rest)), daemon=True).start()
    print("ready", flush=True)
    for line in sys.stdin:
        turns.value = int(line.split()[0])
        alternate(float(line.split()[1]))
        print("done", flush=True)


main()
