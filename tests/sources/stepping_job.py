"""Runs as many numbered iterations as each line of input says, or for ever. `sys.argv[1:]` are such lines."""

import itertools
import os
import sys
import time


def spin(seconds):
    until = time.monotonic() + seconds
    while time.monotonic() < until:
        pass


def iteration(number):
    print("began", number, time.monotonic_ns(), flush=True)
    spin(0.002)
    time.sleep(0.002)


def main():
    numbers = itertools.count()
    print("ready", flush=True)
    for line in itertools.chain(sys.argv[1:], sys.stdin):
        if line.strip() == "fork":
            if os.fork() == 0:
                spin(600)
            print("forked", flush=True)
            continue
        for number in numbers if line.strip() == "for-ever" else itertools.islice(numbers, int(line)):
            iteration(number)
            spin(0.002)


main()
