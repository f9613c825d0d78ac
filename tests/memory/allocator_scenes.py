"""Jobs, healthy and faulty, played on the model of the allocator. Each returns it."""

import collections
import contextlib

from allocator import GIB, KIB, MIB, TORCH, Allocator, OutOfMemory, stack

CALL = f"{TORCH}nn/modules/module.py:1790:_call_impl"
LINEAR = f"{TORCH}nn/modules/linear.py:134:forward"


def in_loop(line, *inner):
    return stack("/job/train.py:90:<module>", f"/job/train.py:{line}:main", *inner)


def in_layer(line):
    return in_loop(42, CALL, "/job/model.py:60:forward", CALL, f"/job/model.py:{line}:forward", CALL, LINEAR)


def training(steps=12, each_step=None, keeps_graph=False, marks=False, layers=6, **options):
    """It records from the start: weights, a workspace and the optimizer's state all appear."""
    heap = Allocator(**options)
    for _ in range(layers):
        heap.malloc(12 * MIB, in_loop(20, f"{TORCH}nn/modules/module.py:930:_apply"))
    gradients = []
    with contextlib.suppress(OutOfMemory):
        for step in range(steps):
            if marks:
                heap.annotate("START", f"ProfilerStep#{step}")
            batch = heap.malloc(3 * MIB + 100, in_loop(41))
            if step == 0:
                heap.malloc(32 * MIB, in_layer(30))
            activations = [
                heap.malloc(6 * MIB, in_layer(line)) for _ in range(layers) for line in range(30, 35)
            ]
            heap.free(*gradients)
            gradients = [heap.malloc(12 * MIB, []) for _ in range(layers)]
            heap.free(batch, *([] if keeps_graph else activations))
            for _ in range(layers):
                if step == 0:
                    heap.malloc(24 * MIB, in_loop(46, f"{TORCH}optim/adam.py:180:_init_group"))
                heap.free(heap.malloc(12 * MIB, in_loop(46, f"{TORCH}optim/adam.py:530:_single_tensor_adam")))
            if each_step:
                each_step(heap, step)
            if marks:
                heap.annotate("END", f"ProfilerStep#{step}")
    return heap


def leaking(size=5 * MIB, every=1, since=0, **options):
    def keep(heap, step):
        if step >= since and step % every == 0:
            heap.malloc(size, in_loop(48, f"{TORCH}nn/functional.py:2140:softmax"))

    return training(each_step=keep, **options)


def with_queue(length, steps):
    """It keeps the latest outputs only."""
    queue = collections.deque()

    def keep(heap, _):
        queue.append(heap.malloc(5 * MIB, in_loop(48)))
        if len(queue) > length:
            heap.free(queue.popleft())

    return training(steps, keep, layers=1)


def replacing_by(sizes, activations=0):
    """Each step's tensor takes the place of the last one's."""
    held = []

    def replace(heap, step):
        passing = [heap.malloc(sizes[step], in_loop(47)) for _ in range(activations)]
        held.append(heap.malloc(sizes[step], in_loop(48)))
        heap.free(*passing)
        heap.free(*held[:-1])
        del held[:-1]

    return training(len(sizes), replace, layers=1)


def evaluating(steps, every):
    """Each evaluation gathers its outputs, and the recording ends in one."""

    def evaluate(heap, step):
        if step % every == every - 1:
            outputs = [heap.malloc(5 * MIB, in_loop(52)) for _ in range(20)]
            heap.free(*outputs if step < steps - 1 else [])

    return training(steps, evaluate, layers=1)


def accumulating(steps, micro_batches):
    """Each micro-batch's output stays until the optimizer's step."""
    outputs = []

    def keep(heap, step):
        if step % micro_batches == 0:
            heap.free(*outputs)
            outputs.clear()
        outputs.append(heap.malloc(5 * MIB, in_loop(48)))

    return training(steps, keep, layers=1)


def replacing():
    heap = Allocator()
    older = [heap.malloc(5 * MIB, in_loop(20)) for _ in range(30)]
    heap.start_recording()
    for block in older:
        heap.malloc(5 * MIB, in_loop(48))
        heap.free(block)
    return heap


def one_forward_pass():
    """Each layer's activations stay, until memory runs out."""
    heap = Allocator(GIB)
    heap.malloc(MIB, in_loop(41))
    with contextlib.suppress(OutOfMemory):
        while True:
            heap.malloc(16 * MIB, in_layer(30))
            heap.free(heap.malloc(4 * MIB, in_layer(31)))
    return heap


def loading(*frames):
    """Each tensor of a checkpoint comes from the same line, and stays."""
    heap = Allocator()
    for _ in range(40):
        heap.malloc(16 * MIB, in_loop(20, *frames))
    return heap


def in_server(line):
    return stack("/job/serve.py:70:<module>", f"/job/serve.py:{line}:handle")


def decoding(lengths, appends, finishes=True):
    """A KV cache grows with each token, by a new block or by torch.cat, and goes with its request."""
    heap = Allocator()
    for number, length in enumerate(lengths, 1):
        prompt, cache = heap.malloc(4 * KIB, in_server(20)), []
        for token in range(1, length + 1):
            cache.append(heap.malloc(128 * KIB * (1 if appends else token), in_server(24)))
            if not appends and token > 1:
                heap.free(cache.pop(0))
            heap.free(heap.malloc(512 * KIB, in_server(26)))
        if finishes or number < len(lengths):
            heap.free(prompt, *cache)
    return heap


def serving(sizes, **options):
    """A server that took most of the card at its start. Requests need buffers of these sizes."""
    heap = Allocator(**options)
    heap.malloc(76 * GIB, in_server(10))
    heap.start_recording()
    for size in sizes:
        heap.free(heap.malloc(64 * KIB, in_server(20)), heap.malloc(size, in_server(24)))
    return heap


def fragmenting(capacity=2 * GIB):
    """A small tensor lands in each large segment that a buffer has left."""
    heap = Allocator(capacity)
    heap.free(*[heap.malloc(200 * MIB, in_loop(30)) for _ in range(9)])
    fillers = []
    for _ in range(9):
        heap.malloc(2 * MIB, in_loop(33))
        fillers.append(heap.malloc(198 * MIB, in_loop(34)))
    heap.free(*fillers)
    with contextlib.suppress(OutOfMemory):
        for _ in range(2):
            heap.malloc(400 * MIB, in_loop(37))
    return heap
