"""A job on the doubles of CUDA and of PyTorch's allocator. Each line of input is an expression."""

import atexit  # noqa: F401, as PyTorch imports it
import ctypes
import gc
import json
import os
import sys
import threading
import time
import types
from ctypes import byref, c_int64, c_void_p

MIB = 1 << 20
cuda = ctypes.CDLL("libcuda.so.1")
c10, c10_with_gil = ctypes.CDLL(sys.argv[1]), ctypes.PyDLL(sys.argv[1])
c10.allocate.restype = c_void_p
cuda.cuInit()
kept, snapshots, has_history, claimed_blocks = [], [], False, 1


def counter(name):
    return c_int64.in_dll(c10, name)


def snapshot(_pool):
    snapshots.append(_pool)
    assert not gc.isenabled()
    time.sleep(0.002)  # other threads go on, before and after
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


quiet = threading.Lock()
weights, older = tensor(20), from_driver("cuMemAlloc_v2", 14)
c10.release(tensor(30))
print("ready", flush=True)
for line in sys.stdin:
    print("ok", json.dumps(eval(line)), flush=True)
