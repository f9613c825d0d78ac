"""Plays the scene that its argument names."""

import ctypes
import gc
import itertools
import json
import sys
import threading
import time


def ready(**facts):
    print(json.dumps(facts), flush=True)


def spin():
    ready(tid=threading.get_native_id())
    while True:
        pass


def spinning_thread():
    threading.Thread(target=spin, daemon=True).start()
    sys.stdin.read()


def collect():
    while True:
        gc.collect()


def waiting():
    waits = {
        "lock": threading.Event().wait,
        "sleep": lambda: time.sleep(600),
        "gil": lambda: [time.sleep(0.0001) for _ in itertools.count()],
        "collector": collect,
    }
    threads = {name: threading.Thread(target=wait, daemon=True) for name, wait in waits.items()}
    for thread in threads.values():
        thread.start()
    ready(**{name: thread.native_id for name, thread in threads.items()})
    sys.stdin.read()


def sleeping_with_gil():
    ready()
    ctypes.PyDLL(None).sleep(600)


def nap_here():
    time.sleep(0.002)


def nap_there():
    time.sleep(0.002)


def napping():
    ready()
    while True:
        nap_here()
        nap_there()


def descend(depth):
    if depth:
        return descend(depth - 1)
    ready()
    return sys.stdin.read()


def deep():
    sys.setrecursionlimit(5000)
    descend(3000)


def run_0(function):
    function()


def run_1(function):
    function()


def run_2(function):
    function()


def compiling():
    """Function N is in file N, and run_{N % 3} calls it. Each is freed before the next is made."""
    ready()
    for number in itertools.count(100000):
        scope = {"nap": nap_here}
        exec(compile(f"def f{number}(): nap()", f"{number}.py", "exec"), scope)
        [run_0, run_1, run_2][number % 3](scope[f"f{number}"])
        scope.clear()


def brief():
    time.sleep(0.001)


def starting_threads():
    ready()
    while True:
        threads = [threading.Thread(target=brief) for _ in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()


def crowded():
    for _ in range(200):
        threading.Thread(target=time.sleep, args=[600], daemon=True).start()
    ready()
    sys.stdin.read()


def enter_subinterpreter():
    interpreters = __import__("_interpreters" if sys.version_info >= (3, 13) else "_xxsubinterpreters")
    tid = threading.get_native_id()
    source = f"import os, time\ndef inside():\n os.write(1, b'{tid}\\n'); time.sleep(600)\ninside()"
    interpreters.run_string(interpreters.create(), source)


def subinterpreter():
    threading.Thread(target=enter_subinterpreter, daemon=True).start()
    sys.stdin.read()


def exiting():
    ready()
    sys.stdin.read()
    sys.exit(7)


def forging_debug_offsets():
    words = (ctypes.c_uint64 * 80).in_dll(ctypes.pythonapi, "_PyRuntime")
    words[int(sys.argv[2])] = int(sys.argv[3], 0)
    ready()
    sys.stdin.read()


globals()[sys.argv[1]]()
