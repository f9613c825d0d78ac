"""Parks threads in stacks of every kind, and prints what the interpreter itself says that they are.

It imports no extension module, so that an interpreter that exports nothing can run it.
"""

import _thread
import json
import os
import sys
import threading

parked = []
arrived = _thread.allocate_lock()
forever = _thread.allocate_lock()


def park():
    parked.append((threading.get_ident(), threading.get_native_id()))
    return arrived.release() or forever.acquire()


class Layer:
    def __init__(self, then):
        then()

    def __call__(self):
        # Enough calls for the interpreter to specialize this one, and then run __init__ inline.
        for then in [int] * 200 + [park]:
            Layer(
                then,
            )


def through_methods():
    Layer(int)()


def generator():
    yield park()


def delegating():
    yield from generator()


def through_generators():
    for _ in delegating():
        pass


async def coroutine():
    park()


async def awaiting():
    await coroutine()


def through_coroutines():
    awaiting().send(None)


def through_c():
    max([1], key=lambda _: sorted([1], key=lambda _: park()))


def through_handler():
    try:
        raise KeyError
    except KeyError:
        park()


def through_trace_function():
    sys.settrace(lambda *_: park())
    through_c()


def through_finalizer():
    class Finalized:
        def __del__(self):
            park()

    def leave():
        local = Finalized()
        return id(local)

    leave()


def recurse(depth=300):
    return recurse(depth - 1) if depth else park()


class Path(str):
    pass


def through_odd_names():
    scope = {"then": park}
    files = ["é.py", "训练.py", "🚀.py", "lone\ud800.py", Path("subclass.py")]
    for name, file in zip(["étape", "步骤", "𠀀", "lone", "plain"], files):
        gap = "\n" * 300
        exec(compile(f"{gap}def {name}(then=then):{gap}    then()", file, "exec"), scope)
        scope["then"] = scope[name]
    scope["then"]()


def describe(frame):
    frames = []
    while frame:
        code = frame.f_code
        file = code.co_filename.replace("\ud800", "\ufffd")
        frames.append([getattr(code, "co_qualname", code.co_name), file, code.co_firstlineno, frame.f_lineno])
        frame = frame.f_back
    return frames[::-1]


def main():
    if "fork" in sys.argv and os.fork():
        os.wait()
        return
    arrived.acquire()
    forever.acquire()
    for target in [recurse, *(value for name, value in globals().items() if name.startswith("through_"))]:
        threading.Thread(target=target, daemon=True).start()
        arrived.acquire()
    _thread.start_new_thread(next, (generator(),))
    arrived.acquire()
    frames = sys._current_frames()
    stacks = {tid: describe(frames[ident]) for ident, tid in parked}
    print(json.dumps({"pid": os.getpid(), "version": sys.version.split()[0], "stacks": stacks}), flush=True)
    sys.stdin.read()
    os._exit(0)


main()
