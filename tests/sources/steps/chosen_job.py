"""Runs as many iterations as each line of input says. With a library built from NVTX's headers, in ranges."""

import ctypes
import functools
import sys
import time

nvtx = ctypes.CDLL(sys.argv[1]) if sys.argv[1:] else None


def decorated(function):
    @functools.wraps(function)
    def wrapper(*arguments):
        return function(*arguments)

    return wrapper


class Loop:
    @decorated
    def advance(self, number, depth=0):
        if depth == 0:
            print("inside", time.monotonic_ns(), flush=True)
            self.advance(number, 1)
        elif number == 1:
            raise ValueError

    @decorated
    def rest(self):
        print("between", time.monotonic_ns(), flush=True)


def iterate(number):
    for name in (b"iteration", b"inner") if nvtx else ():
        nvtx.push(name)
    try:
        Loop().advance(number)
    except ValueError:
        print("caught", flush=True)
    for _ in range(2 if nvtx else 0):
        nvtx.pop()
    Loop().rest()


if nvtx:
    nvtx.mark(b"start")
print("ready", flush=True)
for line in sys.stdin:
    for number in range(int(line)):
        iterate(number)
    print("done", flush=True)
