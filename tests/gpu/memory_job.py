"""A job on the doubles of CUDA and of PyTorch's allocator. Each line of input is an expression."""

import atexit  # noqa: F401, as PyTorch imports it
import ctypes
import gc
import json
import os
import random
import re
import signal
import struct
import sys
import threading
import time
import types
from ctypes import byref, c_int64, c_void_p
from pathlib import Path

MIB = 1 << 20
# `import torch` loads the allocator long before torch.cuda and the driver, and holds the GIL meanwhile.
import_holds_gil_ms = os.environ.get("IMPORT_HOLDS_GIL_MS")
if import_holds_gil_ms:
    print("ready", flush=True)
    input()
    sys.modules["torch"] = types.ModuleType("torch")
    sys.setswitchinterval(10)
c10, c10_with_gil = ctypes.CDLL(sys.argv[1]), ctypes.PyDLL(sys.argv[1])
if import_holds_gil_ms:
    ctypes.PyDLL(None).usleep(1000 * int(import_holds_gil_ms))
    sys.setswitchinterval(0.005)
cuda = ctypes.CDLL("libcuda.so.1")
if import_holds_gil_ms:
    print("importing", flush=True)
    input()
c10.allocate.restype = c_void_p
cuda.cuInit()
kept, snapshots, has_history, claimed_blocks, segments_during_listing = [], [], False, 1, 0


def counter(name):
    return c_int64.in_dll(c10, name)


def snapshot(_pool):
    snapshots.append(_pool)
    assert not gc.isenabled()
    time.sleep(0.002)  # other threads go on, before and after
    if segments_during_listing:
        thread = threading.Thread(target=take_and_give_back, args=(segments_during_listing,))
        thread.start()
        thread.join()
    table = (c_int64 * 3 * 4096)()
    c10_with_gil.copy_segments(table)
    time.sleep(0.002)
    return {
        "segments": [
            {
                "device": 0,
                "address": address,
                "total_size": size,
                "stream": 77,
                "segment_type": "large",
                "blocks": [{"size": size, "state": "active_allocated" if is_used else "inactive"}],
            }
            for address, size, is_used in table
            if address
        ]
    }


sys.modules["torch.cuda"], sys.modules["torch._C"] = types.ModuleType("cuda"), types.ModuleType("_C")
sys.modules["torch.cuda"]._initialized = True
vars(sys.modules["torch._C"]).update(
    _cuda_getDeviceCount=lambda: 1,
    _cuda_memoryStats=lambda _: {"active": {"all": {"current": claimed_blocks}}},
    _cuda_isHistoryEnabled=lambda: has_history,
    _cuda_memorySnapshot=snapshot,
)


def tensor(mib):
    return c_void_p(c10.allocate(c_int64(mib * MIB)))  # tensor


def größen():
    yield tensor(3)  # generator


def step():
    activation = next(größen())  # activation
    kept.append(tensor(2))  # leak
    c10.release(activation)  # free
    time.sleep(0.002)


def steps(count):
    for _ in range(count):
        step()


def state():
    totals = {name: counter(name).value for name in ("allocated", "reserved", "reported_bytes")}
    return {**totals, "collects": gc.isenabled()}


def run_out():
    c10.release(tensor(8))
    counter("limit").value = counter("reserved").value
    kept.append(tensor(6))  # retry
    for _ in range(2):
        assert not tensor(64).value  # oom


def give_back_and_take():
    c10.release(tensor(8))
    c10.empty_cache()
    kept.append(tensor(6))


def from_driver(function, mib):
    address = c_void_p()
    getattr(cuda, function)(byref(address), c_int64(mib * MIB), None)
    return address


def driver_calls():
    cuda.cuMemFree_v2(older)
    cuda.cuMemFree_v2(from_driver("cuMemAlloc_v2", 3))
    cuda.cuMemFreeAsync(from_driver("cuMemAllocAsync", 5), None)
    from_driver("cuMemHostAlloc", 7)
    from_driver("cuMemAlloc_v2", 1 << 20)
    on_device, at = (ctypes.c_int * 8)(1, 0, 1), c_int64(1 << 40)
    for mib in (10, 12):
        handle = c_int64()
        cuda.cuMemCreate(byref(handle), c_int64(mib * MIB), on_device, 0)
        cuda.cuMemMap(c_int64(at.value + (mib - 10) * 5 * MIB), c_int64(mib * MIB), None, handle, 0)
        cuda.cuMemRelease(handle)
    cuda.cuMemUnmap(at, c_int64(10 * MIB))


def take_and_give_back(count):
    for _ in range(count):
        c10.release(tensor(1))
        c10.empty_cache()


def churn():
    def loop():
        while True:
            for block in [tensor(size) for size in (1, 2, 3)]:
                c10.release(block)
            c10.empty_cache()
            with quiet:
                pass

    threading.Thread(target=loop, daemon=True).start()


def in_child():
    if os.fork() == 0:
        steps(3)
        os._exit(0)
    return os.wait()[1]


def fork_beside_unwinding():
    """Once a JIT has registered frames, the unwinder takes a lock; the first time, while it sorts them."""
    unwinder, libc = ctypes.CDLL("libgcc_s.so.1"), ctypes.CDLL(None)
    libc.backtrace((c_void_p * 4)(), 4)
    for _ in range(5000):
        unwinder.__register_frame(frame_table)
    threading.Thread(target=from_driver, args=("cuMemAlloc_v2", 1)).start()
    time.sleep(0.005)
    if os.fork() == 0:
        signal.alarm(10)
        libc.backtrace((c_void_p * 4)(), 4)
        os._exit(0)
    return os.wait()[1]


def overflow_ring():
    """With calls that leave no block."""
    for _ in range(140_000):
        cuda.cuMemRelease(c_int64(1))


def scribble(count, absurd):
    """Appends seeded records to the ring, which is found by the record of a call that this makes."""
    mark, size, counters = 0x5EED5EED5EED5EED, 80, 128
    cuda.cuMemRelease(c_int64(mark))
    for line in Path("/proc/self/maps").read_text().splitlines():
        start, end = (int(text, 16) for text in line.split()[0].split("-"))
        if "memfd:" in line and " rw-s " in line:
            session = (ctypes.c_char * (end - start)).from_address(start)
            found = start + re.search(re.escape(struct.pack("Q", mark)), session).start() - 24
    stamp = c_int64.from_address(found).value
    dice, now = random.Random(1), time.monotonic_ns()
    for i in range(1, count + 1):
        words = [
            dice.choice((dice.randrange(8), dice.randrange(64) * MIB, 2**46 - 1, 2**64 - 1, mark))
            for _ in range(7)
        ]
        kinds = (dice.randrange(21), dice.randrange(16), dice.choice((0, 0, 1, 255, 999)), dice.randrange(3))
        if i > count - absurd:  # allocations of 64 TiB
            kinds, words[1] = (3, 0, 0, 0), 2**46
        record = struct.pack("BBHiq7Q", *kinds, now + dice.randrange(10**6), *words)
        ctypes.memmove(found + i * size + 8, record, size - 8)
        c_int64.from_address(found + i * size).value = stamp + i
    c_int64.from_address(found - (stamp - 1) * size - counters).value += count


def on_smallest_stack():
    threading.stack_size(32 << 10)
    thread = threading.Thread(target=lambda: (step(), from_driver("cuMemAlloc_v2", 3)))
    thread.start()
    thread.join()


# One CIE, which describes no code.
frame_table = ctypes.create_string_buffer(b"\x0c\0\0\0" + bytes(4) + b"\x01\0\x01\x78\x10", 32)
quiet = threading.Lock()
weights, older = tensor(20), from_driver("cuMemAlloc_v2", 14)
c10.release(tensor(30))
print("ready", flush=True)
for line in sys.stdin:
    print("ok", json.dumps(eval(line)), flush=True)
