"""A PyTorch job. "run NAME..." plays those scenes, each within a range of its name, and prints a digest of
their results. "profile PATH NAME..." does so under torch.profiler."""

import contextlib
import ctypes
import hashlib
import json
import os
import sys
import threading
import time

import torch
import torch.nn.functional as F
from torch.profiler import record_function

torch.set_num_threads(1)


def ramp(*shape, dtype=torch.float32):
    return torch.linspace(-1, 1, torch.Size(shape).numel()).to(dtype).reshape(shape).requires_grad_()


def with_gradients(output, *inputs):
    return [output, *torch.autograd.grad(output.sum(), inputs)]


def products():
    x, w, b = ramp(4, 6), ramp(5, 6), ramp(5)
    left, right = ramp(3, 4, 6), ramp(3, 6, 5)
    return [*with_gradients(F.linear(x, w, b), x, w), left @ right, torch.baddbmm(b, left, right)]


def vectors():
    x, v = ramp(4, 6), ramp(6)
    return [x @ v, v @ v, torch.addbmm(ramp(5), ramp(3, 4, 6), ramp(3, 6, 5))]


def autocast():
    x, w = ramp(4, 6), ramp(6, 5)
    with torch.autocast("cpu", torch.bfloat16):
        return [torch.mm(x, w)]


def convolution():
    x, w = ramp(2, 4, 9, 11), ramp(6, 4, 3, 2)
    return with_gradients(F.conv2d(x, w, stride=(2, 1), padding=1, dilation=(1, 2)), x, w)


def grouped():
    x, w = ramp(2, 4, 10).detach(), ramp(6, 2, 3)
    return with_gradients(F.conv1d(x, w, groups=2), w)


def transposed():
    x, w = ramp(2, 4, 5, 5), ramp(4, 3, 3, 3)
    return with_gradients(F.conv_transpose2d(x, w, stride=2), x, w)


def attention(causal=False):
    q, k, v = ramp(2, 3, 8, 16), ramp(2, 3, 8, 16), ramp(2, 3, 8, 16)
    return with_gradients(F.scaled_dot_product_attention(q, k, v, is_causal=causal), q, k, v)


def causal():
    return attention(True)


def uncounted():
    meta = torch.ones(8, 8, device="meta")
    torch.mm(meta, meta)
    return [torch.mm(torch.eye(4).to_sparse(), torch.ones(4, 4))]


def odd_inputs():
    many = [torch.ones(2) for _ in range(31)]
    torch._foreach_add_(many, 0.1)
    torch._foreach_mul_(many[:2], [1.5, 2.0])
    deep = torch.ones(1, 2, 1, 2, 1, 2, 3, dtype=torch.int64).permute(6, 5, 4, 3, 2, 1, 0)
    picked = torch.arange(5)[torch.tensor([1, 2])]
    return [torch.cat(many[:3]), deep.sum((0, 1)), picked, F.gelu(torch.ones(0, 3).double()), many[0] > 1]


def exotic():
    """Tensors whose sizes are not plain numbers, or not where a plain tensor has them."""
    from torch._subclasses.fake_tensor import FakeTensorMode
    from torch.fx.experimental.symbolic_shapes import ShapeEnv

    plain = torch.ones(5, 6)
    with FakeTensorMode(shape_env=ShapeEnv()) as mode:
        symbolic = mode.from_tensor(plain)
        torch.cos(symbolic) @ symbolic.t()
    torch.relu(torch.nested.nested_tensor([torch.ones(2, 3), torch.ones(4, 3)]))
    return [torch.vmap(torch.tan)(plain), torch.ones(2).to_mkldnn().to_dense()]


def failure():
    with contextlib.suppress(RuntimeError), record_function("fails"):
        torch.matmul(torch.ones(2, 3), torch.ones(4, 5))
    return [torch.ones(1)]


def nesting():
    with contextlib.ExitStack() as stack:
        for _ in range(500):
            stack.enter_context(record_function("deep"))
        return [torch.ones(1)]


def threads():
    everyone = threading.Barrier(16)

    def work():
        everyone.wait()
        for _ in range(200):
            torch.erf(torch.ones(2))

    workers = [threading.Thread(target=work) for _ in range(16)]
    for action in (threading.Thread.start, threading.Thread.join):
        for worker in workers:
            action(worker)
    return []


def handed_over():
    entered = record_function('ends "élsewhere"').__enter__()
    closer = threading.Thread(target=entered.__exit__, args=(None, None, None))
    closer.start()
    closer.join()
    return []


def has_callbacks():
    library = next(line.split()[-1] for line in open("/proc/self/maps") if "libtorch_cpu.so" in line)  # noqa: SIM115
    function = ctypes.CDLL(library)._ZN2at18hasGlobalCallbacksEv
    function.restype = ctypes.c_bool
    return function()


def fork():
    """The child ends only once it has no callbacks."""
    child = os.fork()
    if not child:
        torch.lgamma(torch.ones(2))
        while has_callbacks():
            time.sleep(0.001)
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
    return []


compilations, compiled = [], []


def count_and_run(graph, _):
    compilations.append(graph)
    return graph


def compile_once():
    if not compiled:
        compiled.append(torch.compile(lambda x: torch.sin(x @ x), backend=count_and_run, dynamic=True))
    result = compiled[0](torch.ones(7, 7))
    assert len(compilations) == 1
    return [result]


class Kernel(ctypes.Structure):
    """As in tests/gpu/double/card.h."""

    _fields_ = (
        ("name", ctypes.c_char_p),
        ("registers", ctypes.c_uint16),
        ("static_shared_bytes", ctypes.c_uint32),
        ("duration_ns", ctypes.c_int64),
    )


KERNELS = {name: Kernel(name.encode(), 1, 0, 20_000) for name in ("forward_kernel", "backward_kernel")}


def launch(name):
    total = ctypes.c_uint64()
    arguments = (ctypes.c_void_p * 1)(ctypes.addressof(total))
    sizes = map(ctypes.c_uint64, (1, 1, 1, 1, 1, 1, 0, 7))
    assert ctypes.CDLL("libcuda.so.1").cuLaunchKernel(ctypes.byref(KERNELS[name]), *sizes, arguments) == 0


class Launcher(torch.autograd.Function):
    @staticmethod
    def forward(_, x):
        launch("forward_kernel")
        return x.clone()

    @staticmethod
    def backward(_, gradient):
        launch("backward_kernel")
        return gradient


def load_driver():
    assert ctypes.CDLL("libcuda.so.1").cuInit() == 0
    return []


def launches():
    for _ in range(300):
        x = ramp(1)
        with_gradients(Launcher.apply(x), x)
    return []


def flood():
    """More operators than the ring holds."""
    x = torch.ones(1)
    for _ in range(3):
        x.expand(100_000).unbind()
    return []


def play(names):
    digest = hashlib.sha256()
    for name in names:
        with record_function(name):
            results = globals()[name]()
        digest.update(repr([result.tolist() for result in results]).encode())
    return digest.hexdigest()


def profile(path, names):
    with torch.profiler.profile(record_shapes=True) as profiler:
        digest = play(names)
    profiler.export_chrome_trace(path)
    return digest


def count_flops(name):
    from torch.utils.flop_counter import FlopCounterMode

    with FlopCounterMode(display=False) as counter:
        globals()[name]()
    return counter.get_total_flops()


def bracket():
    """The clock before, within and after each of many ranges."""
    times = []
    for _ in range(200):
        before = time.monotonic_ns()
        with record_function("bracketed"):
            within = time.monotonic_ns()
        times.append((before, within, time.monotonic_ns()))
        time.sleep(0.0001)
    return times


open_ranges = []
COMMANDS = {
    "run": lambda *names: play(names),
    "profile": lambda path, *names: profile(path, names),
    "count": lambda *names: {name: count_flops(name) for name in names},
    "enter": lambda name: open_ranges.append(record_function(name).__enter__()),
    "leave": lambda: open_ranges.pop().__exit__(None, None, None),
    "callbacks": has_callbacks,
    "bracket": bracket,
}

print("ready", flush=True)
for line in sys.stdin:
    command, *words = line.split()
    print("done", json.dumps(COMMANDS[command](*words)), flush=True)
