"""A job with known calls, for CPython 3.8 and later. Each line of input names a scene."""

import asyncio
import contextlib
import cProfile
import ctypes
import gc
import json
import os
import profile
import queue
import sys
import threading
import time

import interpreter_state


def leaf():
    return 1


def branch():
    return leaf() + leaf()


def fails():
    raise KeyError


def passes_failure_on():
    fails()


class Table:
    def __init__(self):
        self.size = 1

    def __getitem__(self, index):
        return index

    @property
    def width(self):
        return 1


def plain():
    """Often enough for the interpreter to specialise each call."""
    for index in range(300):
        branch()
        table = Table()
        assert table[index] == index * table.width
        with contextlib.suppress(KeyError):
            passes_failure_on()


def counts():
    yield leaf()
    yield leaf()


def delegates():
    yield from counts()


def suspended_before():
    while True:
        yield


SUSPENDED = suspended_before()
next(SUSPENDED)


def generators():
    assert list(delegates()) == [1, 1]
    thrown_into = counts()
    next(thrown_into)
    with contextlib.suppress(KeyError):
        thrown_into.throw(KeyError)
    next(SUSPENDED)


async def naps():
    await asyncio.sleep(0)


async def is_cancelled():
    await asyncio.Event().wait()


async def awaits():
    task = asyncio.ensure_future(is_cancelled())
    await naps()
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)


def coroutines():
    asyncio.run(awaits())


def late_work():
    leaf()


def late_threads():
    threads = [threading.Thread(target=late_work) for _ in range(5)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    return [thread.native_id for thread in threads]


GATE, RETURNED = threading.Lock(), queue.SimpleQueue()


def early_inner():
    RETURNED.put(None)
    GATE.acquire()


def early_outer():
    early_inner()
    # No call follows that could give the return away.
    RETURNED.put(time.monotonic_ns())
    GATE.acquire()


def early_return():
    before_ns = time.monotonic_ns()
    GATE.release()
    return {"tid": EARLY.native_id, "before_ns": before_ns, "after_ns": RETURNED.get()}


def recycled_code():
    """More functions than the probe keeps, each freed at once so that the next can take its address."""
    for number in range(9000):
        made = type(leaf)(leaf.__code__.replace(co_filename=f"<made {number}>"), {})
        made()


def oddly_named():
    type(leaf)(leaf.__code__.replace(co_filename="odd \udcff \u00e9\n.py"), {})()


def recurse(depth):
    return depth and recurse(depth - 1)


def deep():
    recurse(1500)


def garbage():
    gc.collect()
    for _ in range(77):
        cycle = []
        cycle.append(cycle)
    del cycle
    before_ns = time.monotonic_ns()
    collected = gc.collect()
    return {"before_ns": before_ns, "after_ns": time.monotonic_ns(), "collected": collected}


def hooked_work():
    len([branch()])


class HookedThread(threading.Thread):
    """It has had a profile and a trace function since before the capture."""

    def __init__(self):
        super().__init__(daemon=True)
        self.orders, self.answers, self.events = queue.SimpleQueue(), queue.SimpleQueue(), []

    def hook(self, frame, event, _):
        self.events.append([frame.f_code.co_name, event])
        return self.hook

    def run(self):
        sys.setprofile(self.hook)
        sys.settrace(self.hook)
        while self.orders.get():
            self.events = []
            hooked_work()
            self.answers.put([self.events[:], sys.getprofile() == self.hook, sys.gettrace() == self.hook])


def old_hooks():
    HOOKED.orders.put(True)
    return HOOKED.answers.get()


def clears_hook():
    sys.setprofile(None)


def calls_of_leaf(profiler):
    for entry in profiler.getstats():
        if entry.code is leaf.__code__:
            return entry.callcount


def new_hooks():
    events = []
    sys.setprofile(lambda frame, event, _: events.append([frame.f_code.co_name, event]))
    hooked_work()
    clears_hook()
    hooked_work()
    with cProfile.Profile() as profiler:
        hooked_work()
    if sys.version_info < (3, 12):
        profile.Profile().runcall(hooked_work)
    else:  # where that module fails if any thread has a hook
        hooked_work()
    return [events, calls_of_leaf(profiler), sys.getprofile() is None]


LASTING_EVENTS = []


def set_lasting_hook():
    sys.setprofile(lambda frame, event, _: frame.f_code is leaf.__code__ and LASTING_EVENTS.append(event))


def clear_lasting_hook():
    LASTING_EVENTS.clear()
    leaf()
    sys.setprofile(None)
    return LASTING_EVENTS


def stepped():
    pass


def hooks():
    leaf()
    stepped()
    return interpreter_state.hooks(leaf, stepped)


def forked():
    reader, writer = os.pipe()
    if not (child := os.fork()):
        os.write(writer, json.dumps(hooks()).encode())
        os._exit(0)
    os.close(writer)
    with open(reader) as pipe:
        return [json.load(pipe), os.waitpid(child, 0)[1]]


def flood():
    for _ in range(100_000):
        branch()


def hold_gil():
    """Until the next line of input."""
    libc = ctypes.PyDLL(None)
    libc.write(1, b"holding\n", 8)
    libc.read(0, ctypes.create_string_buffer(1), 1)


def main():
    print("ready", flush=True)
    while line := os.read(0, 100).decode().strip():
        print("played", json.dumps(globals()[line]()), flush=True)


sys.setrecursionlimit(3000)
GATE.acquire()
EARLY, HOOKED = threading.Thread(target=early_outer, daemon=True), HookedThread()
EARLY.start()
HOOKED.start()
RETURNED.get()
main()
