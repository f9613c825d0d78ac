"""One of two gloo ranks. Each line of input names a scene; the line after it ends the scene."""

import queue
import sys
import threading
import time

import torch
import torch.distributed as dist

dist.init_process_group("gloo", f"file://{sys.argv[1]}", rank=int(sys.argv[2]), world_size=2)
torch.set_num_threads(1)
RANK = dist.get_rank()
over = threading.Event()
small, large = torch.zeros(8), torch.zeros(1 << 21)


def goes_on():
    """Both ranks leave a loop together."""
    flag = torch.tensor([float(over.is_set())])
    dist.all_reduce(flag)
    return not flag.item()


def read_shard():
    time.sleep(0.2)  # late


def late():
    while goes_on():
        if RANK == 1:
            read_shard()


def exposed():
    while goes_on():
        for _ in range(4):
            dist.all_reduce(large, async_op=True).wait()  # exposed
        time.sleep(0.02)


def hidden():
    while goes_on():
        works = [dist.all_reduce(large, async_op=True) for _ in range(4)]
        time.sleep(0.3)
        works[-1].wait()


def absent():
    if RANK == 1:
        sys.stdin.readline()  # absent
    work = dist.all_reduce(small, async_op=True)
    work.wait()  # present


def starving():
    class Shard(torch.utils.data.IterableDataset):
        def __iter__(self):
            yield over.wait()  # starving

    if RANK == 1:
        list(torch.utils.data.DataLoader(Shard()))
    dist.barrier()


def evaluating():
    while RANK == 1 and not over.wait(0.01):
        small.sum()
    dist.barrier()


def idle():
    if RANK == 0:
        requests.get()
    dist.broadcast(small, 0)


def circle():
    # Each receives first. The end of the scene sends from another thread.
    threading.Thread(target=lambda: (over.wait(), dist.send(torch.ones(8), 1 - RANK))).start()
    dist.recv(small, 1 - RANK)  # circle


def await_end():
    sys.stdin.readline()
    over.set()
    requests.put(None)


print("ready", flush=True)
while scene := sys.stdin.readline().strip():
    over.clear()
    requests = queue.Queue()
    listener = threading.Thread(target=await_end if (scene, RANK) != ("absent", 1) else None)
    listener.start()
    dist.barrier()
    print("playing", flush=True)
    globals()[scene]()
    listener.join()
    print("played", flush=True)
