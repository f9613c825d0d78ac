"""Computes and checks its result until its input closes.

Each line of input is an expression to evaluate, and is answered with "value" and the result.
"""

import ctypes
import os
import resource
import select
import signal
import subprocess
import sys

NAMES = {module.__name__: module for module in (ctypes, os, resource, signal, subprocess, sys)}


def crunch():
    total = 0
    for number in range(5000):
        total += number
    return total


def main():
    print("ready", os.getpid(), flush=True)
    while True:
        assert crunch() == 12497500
        if select.select([0], [], [], 0.002)[0]:
            expression = os.read(0, 65536)
            if not expression:
                return
            print("value", eval(expression, NAMES), flush=True)


main()
