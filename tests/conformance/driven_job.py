"""A job on any maker's driver. It answers each line of its input with the value of that expression."""

import ctypes
import json
import os
import sys
import threading
import time
from ctypes import byref, c_int64, c_size_t, c_uint32, c_void_p
from pathlib import Path

MAKER = sys.argv[1]
FILE, NAMES = {
    "nvidia": (
        "libcuda.so.1",
        "cuInit cuMemAlloc_v2 cuMemFree_v2 cuMemcpyHtoD_v2 cuMemcpyDtoH_v2 cuMemsetD8_v2 "
        "cuModuleGetFunction cuLaunchKernel cuStreamSynchronize",
    ),
    "amd": (
        "libamdhip64.so",
        "hipInit hipMalloc hipFree hipMemcpyHtoD hipMemcpyDtoH hipMemsetD8 "
        "hipModuleGetFunction hipModuleLaunchKernel hipStreamSynchronize",
    ),
    "ppu": ("libhggc.so", "hgInit hgMemAlloc_v2 hgMemFree_v2 hgMemcpyHtoD_v2 hgMemcpyDtoH_v2"),
}[MAKER]
ROLES = ["init", "allocate", "free", "copy_in", "copy_out", "fill", "find", "launch", "wait"]

driver = ctypes.CDLL(FILE, ctypes.RTLD_GLOBAL)
calls = {role: getattr(driver, name) for role, name in zip(ROLES, NAMES.split())}
counter, kernels, kept, workers = c_void_p(), {}, [], []
must_end = threading.Event()


def load(name):
    return ctypes.CDLL(name, ctypes.RTLD_GLOBAL)


def init():
    calls["init"](0)
    counter.value = allocate(4)


def allocate(size, call=None):
    address = c_void_p()
    (call or calls["allocate"])(byref(address), c_size_t(size))
    return address.value


def free(address):
    calls["free"](c_void_p(address))


def launch(name="add", grid=(1, 1, 1), block=(32, 1, 1), shared_bytes=0, on=counter, call=None):
    if name not in kernels:
        kernel = c_void_p()
        calls["find"](byref(kernel), None, name.encode())
        kernels[name] = kernel
    arguments = (c_void_p * 1)(ctypes.addressof(on))
    (call or calls["launch"])(kernels[name], *grid, *block, shared_bytes, None, arguments)


def wait():
    calls["wait"](None)


def compute(size=4096, launches=2):
    """A round of every kind of work that the maker's double has, whose result it checks."""
    memory, buffer = c_void_p(allocate(size)), (c_uint32 * (size // 4))(7)
    launches = launches if "launch" in calls else 0
    if launches:
        calls["fill"](memory, 0, c_size_t(size))
    calls["copy_in"](memory, buffer, c_size_t(size))
    for _ in range(launches):
        launch(on=memory)
    if launches:
        wait()
    calls["copy_out"](buffer, memory, c_size_t(size))
    free(memory.value)
    assert buffer[0] == 7 + 32 * launches
    return memory.value


def allocate_in_child():
    """Returns the exit status of a forked child that calls the driver."""
    pid = os.fork()
    if not pid:
        free(allocate(4))
        ctypes.CDLL(None).exit(0)
    return os.waitpid(pid, 0)[1]


def keep_computing():
    while not must_end.wait(0.002):
        compute()


def start_workers(count):
    workers.extend(threading.Thread(target=keep_computing) for _ in range(count))
    for worker in workers:
        worker.start()


def replay(path):
    """Has the card report these events, which begin at 0, as if they began now."""
    wait()
    now = time.monotonic_ns()
    events = json.loads(Path(path).read_text())
    for name, device, stream, start, end in events:
        kept.append(None if name is None else name.encode())
        driver.double_replay(kept[-1], device, stream, c_int64(now + start), c_int64(now + end))
    wait()
    time.sleep(max(0, now + max(event[-1] for event in events) - time.monotonic_ns()) / 1e9)


print("ready", flush=True)
for line in sys.stdin:
    print("done", json.dumps(eval(line), default=repr), flush=True)
must_end.set()
