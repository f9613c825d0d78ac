"""Written traces of engines whose every microsecond is known. As a script, it writes two for the browser."""

import sys
from pathlib import Path

from support.traces import Trace

GEMM = "sm90_xmma_gemm_bf16bf16_bf16f32_f32_tn_n"
GEMM_FP32 = "ampere_sgemm_128x64_tn"
NORM = "vectorized_layer_norm_kernel"
ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_f32_RING_LL"
HOSTILE = "<img src=x onerror=alert(1)>\x1b[31m"


class Engine(Trace):
    """Each piece of work follows the one before, and is launched 2 µs before it runs."""

    now = 100

    def wait(self, us):
        self.now += us

    def run(self, name, us, gap=10):
        self.kernel(name, self.now + gap, us)
        self.now += gap + us

    def replay(self, name, us, count):
        launch = self.call("cudaGraphLaunch", self.now + 5, 1)
        self.wait(10)
        for _ in range(count):
            self.gpu(name, self.now, us, launch)
            self.wait(us)

    def copy(self, us, size):
        launch = self.call("cudaMemcpyAsync", self.now + 8, 1)
        name = "Memcpy HtoD (Pageable -> Device)"
        self.gpu(name, self.now + 10, us, launch, category="gpu_memcpy", args={"bytes": size})
        self.wait(10 + us)

    def run_and_wait(self, name, us, then):
        self.run(name, us)
        self.call("cudaStreamSynchronize", self.now - us, us + 2)
        self.wait(then)


def write(path, step, steps=6, pause=0, marked=True, **top):
    """`step` takes the engine and the step's index."""
    engine = Engine(**top)
    for index in range(steps):
        start = engine.now
        step(engine, index)
        if marked:
            engine.annotation(f"ProfilerStep#{index}", start, engine.now - start)
        engine.wait(pause)
    return engine.save(path)


def training(gemm=400, comm=100, copy=30, idle=40, name=GEMM):
    """With 30 µs of gaps beside `idle`, so 600 µs unless changed."""

    def step(engine, _):
        engine.copy(copy, 1024 * copy)
        engine.run(name, gemm)
        engine.run(ALL_REDUCE, comm)
        engine.wait(idle)

    return step


def layers(count, gemm, gap=10, name=GEMM):
    def step(engine, _):
        for _ in range(count):
            engine.run(name, gemm, gap)
            engine.run(NORM, 5, gap)

    return step


if __name__ == "__main__":
    write(Path(sys.argv[1], "before.json"), training(), pause=50)
    write(Path(sys.argv[1], "after.json"), training(700, 80, 35, 190, HOSTILE), pause=150)
