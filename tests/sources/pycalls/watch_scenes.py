"""Watches its own functions through the library at argv[1], and prints what that saw."""

import asyncio
import contextlib
import ctypes
import functools
import gc
import json
import os
import sys
import threading
import time
import types

import interpreter_state

watcher = ctypes.CDLL(sys.argv[1])
watcher.watcher_start.restype = watcher.watcher_stop.restype = watcher.watcher_log.restype = ctypes.c_char_p
watcher.watcher_run_task.restype = ctypes.c_bool
FOUND = 2


def plain(x):
    return x + 1


def fails(x):
    raise KeyError(x)


def captures(first, x):
    return (lambda: x)()


def variadic(*arguments):
    return len(arguments)


def bare_decorator(function):
    def wrapper(*arguments):
        return function(*arguments)

    return wrapper


class Holder:
    def __init__(self, function):
        self.function = function

    def __call__(self, x):
        return self.function(x)


@bare_decorator
@functools.lru_cache(maxsize=0)
@Holder
def decorated(x):
    return x


@bare_decorator
def bystander(x):
    return x


class Base:
    def inherited(self, x):
        return x


class Engine(Base):
    def bound(self, x):
        return x

    @staticmethod
    def static(x):
        return x


def maker():
    def nested(x):
        return x

    return nested


def yields(x):
    yield x
    yield x
    return "over"


async def awaits(x):
    await asyncio.sleep(0)
    return x


def once(x):
    return x


def recurse(depth):
    return depth and recurse(depth - 1)


alias, bound_before, nested_before, misnamed = (lambda x: x), Engine().bound, maker(), bystander
NAMES = """plain fails captures variadic decorated Engine.bound Engine.static Engine.inherited alias
maker.<locals>.nested yields awaits once late_module:late defined_later
misnamed Engine.absent absent:name""".split()  # noqa: SIM905


def wait_for(condition):
    while not condition():
        time.sleep(0.001)


def seen():
    lines = [line.split(" ", 2) for line in watcher.watcher_log().decode().splitlines()]
    watcher.watcher_clear_log()
    return [f"{event} {NAMES[int(index)]} {value}" for event, index, value in lines]


def in_thread(function, *arguments):
    thread = threading.Thread(target=function, args=arguments)
    thread.start()
    thread.join()


def raises():
    with contextlib.suppress(KeyError):
        fails(1)
        raise AssertionError


def define_late():
    module = sys.modules["late_module"] = types.ModuleType("late_module")
    wait_for(lambda: watcher.watcher_finding(NAMES.index("late_module:late")))
    exec("def late(x): return x", vars(module))
    exec("def defined_later(x): return x", globals())
    for name in ("late_module:late", "defined_later"):
        wait_for(lambda name=name: watcher.watcher_finding(NAMES.index(name)) == FOUND)
    module.late(1)
    globals()["defined_later"](2)


def run_task():
    assert watcher.watcher_run_task()
    wait_for(watcher.watcher_log)


def recurse_on_a_small_stack():
    """From 3.11 recursion needs no C stack."""
    if sys.version_info >= (3, 11):
        sys.setrecursionlimit(100_000)
        threading.stack_size(1 << 20)
        in_thread(recurse, 50_000)
    plain(1)


def unwatched(x):
    copy = x
    return x, copy


def hooks():
    for _ in range(100):
        plain(0), unwatched(0)
    return interpreter_state.hooks(plain, unwatched)


def cycle():
    assert watcher.watcher_start(True) == b""
    plain(0), unwatched(0)
    gc.collect(0)
    assert watcher.watcher_stop() == b""
    return len(seen())


def resources():
    wait_for(lambda: len(os.listdir("/proc/self/task")) == 1)
    sys._clear_type_cache()
    gc.collect()
    return sys.getallocatedblocks()


SCENES = {
    "plain": lambda: in_thread(plain, 1),
    "raising": raises,
    "arguments": lambda: (captures(0, 5), variadic(1, 2)),
    "decorated": lambda: (decorated(1), bystander(2)),
    "methods": lambda: (bound_before(1), Engine.static(2), Engine().inherited(3), alias(4)),
    "nested": lambda: (nested_before(1), maker()(2)),
    "resuming": lambda: (list(yields(1)), asyncio.run(awaits(2))),
    "dropped": lambda: (once(1), once(2)),
    "late": define_late,
    "task": run_task,
    "resumed": lambda: (once(3), once(4)),
    "recursion": recurse_on_a_small_stack,
}

for each in NAMES:
    module_name, _, qualname = each.rpartition(":")
    watcher.watcher_add((module_name or "__main__").encode(), qualname.encode(), each == "once")
results = {"before": hooks()}
assert watcher.watcher_start(False) == b""
for title, scene in SCENES.items():
    scene()
    results[title] = seen()
results["findings"] = {name: watcher.watcher_finding(index) for index, name in enumerate(NAMES)}
results["during"] = hooks()
seen()
assert watcher.watcher_stop() == b""
results["after"], results["ending"] = hooks(), seen()
cycle()
results["after_tracing"] = hooks()
blocks = resources()
results["cycles"] = [cycle() for _ in range(int(sys.argv[2]))]
results["growth"], results["after_cycles"] = resources() - blocks, hooks()
print(json.dumps(results))
