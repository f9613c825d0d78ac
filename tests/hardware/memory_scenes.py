"""Ways to take GPU memory. Each line of input names one to play, and is answered with a value as JSON."""

import json
import sys
import tempfile
import threading

import torch
from cuda.bindings import driver, runtime

MIB = 1 << 20
kept = [torch.empty(8 * MIB, dtype=torch.uint8, device="cuda")]


def got(result):
    assert int(result[0]) == 0, result
    return result[1] if len(result) == 2 else result[1:]


older = [got(runtime.cudaMalloc(14 * MIB)), got(runtime.cudaMallocHost(18 * MIB))]
stream = got(runtime.cudaStreamCreate())


def stats():
    torch.cuda.synchronize()
    counts = torch.cuda.memory_stats()
    return {name: counts[f"{name}_bytes.all.current"] for name in ("allocated", "reserved")}


def runtime_calls():
    got(runtime.cudaFree(got(runtime.cudaMalloc(3 * MIB))))
    got(runtime.cudaFreeAsync(got(runtime.cudaMallocAsync(5 * MIB, stream)), stream))
    got(runtime.cudaFreeHost(got(runtime.cudaMallocHost(7 * MIB))))
    got(runtime.cudaFree(got(runtime.cudaMallocPitch(4096, 2304))[0]))
    got(runtime.cudaFree(older[0]))
    got(runtime.cudaFreeHost(older[1]))
    kept.append(torch.empty(32 * MIB, dtype=torch.uint8, pin_memory=True))
    assert int(runtime.cudaMalloc(1 << 40)[0]) == 2
    runtime.cudaGetLastError()


def handles():
    """The first handle is released while it is mapped, and the second is never mapped nor released."""
    properties = driver.CUmemAllocationProp()
    properties.type = driver.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
    properties.location.type = driver.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
    address = got(driver.cuMemAddressReserve(12 * MIB, 0, 0, 0))
    handle = got(driver.cuMemCreate(12 * MIB, properties, 0))
    got(driver.cuMemMap(address, 12 * MIB, 0, handle, 0))
    got(driver.cuMemRelease(handle))
    got(driver.cuMemCreate(16 * MIB, properties, 0))
    got(driver.cuMemUnmap(address, 12 * MIB))


def cupy_array():
    import cupy

    kept.append(cupy.empty(22 * MIB, "uint8"))


def jax_array():
    import jax

    kept.append(jax.numpy.ones(64 * MIB, "uint8").block_until_ready())


def nccl():
    with tempfile.TemporaryDirectory() as folder:
        torch.distributed.init_process_group("nccl", f"file://{folder}/store", rank=0, world_size=1)
        torch.distributed.all_reduce(kept[0])
        torch.distributed.destroy_process_group()


def streams_and_graphs():
    side = torch.cuda.Stream()
    with torch.cuda.stream(side):
        kept.append(torch.empty(26 * MIB, dtype=torch.uint8, device="cuda"))
    shared = torch.ones(30 * MIB, dtype=torch.uint8, device="cuda")
    shared.record_stream(side)
    del shared
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        kept.append(torch.ones(34 * MIB, dtype=torch.uint8, device="cuda") + 1)
    graph.replay()
    kept.append(graph)
    assert kept[-2][0].item() == 2
    return side.cuda_stream


def churn():
    """A daemon thread takes and gives back segments until it is held."""

    def loop():
        while True:
            blocks = [torch.empty(size * MIB, dtype=torch.uint8, device="cuda") for size in range(1, 60, 7)]
            del blocks
            torch.cuda.empty_cache()
            if must_rest.is_set():
                rests.set()
                threading.Event().wait()

    threading.Thread(target=loop, daemon=True).start()


must_rest, rests = threading.Event(), threading.Event()


def hold():
    must_rest.set()
    rests.wait()


def start_history():
    torch.cuda.memory._record_memory_history(stacks="python")


def one_tensor():
    kept.append(torch.empty(38 * MIB, dtype=torch.uint8, device="cuda"))


def history():
    return [entry["action"] for entry in torch.cuda.memory._snapshot()["device_traces"][0]]


print("ready", flush=True)
for line in sys.stdin:
    print("ok", json.dumps(globals()[line.strip()]()), flush=True)
