"""Traces of a host that launches work on one stream, and may run ahead of it. Times are microseconds."""

import contextlib

from support.traces import ORIGIN_US, PID, Trace

H100 = {"id": 0, "name": "NVIDIA H100 80GB HBM3", "computeMajor": 9, "computeMinor": 0, "numSms": 132}
TENSOR_GEMM = "nvjet_tst_128x256_64x4_2x1_v_bz_coopA_TNT"
FLOAT32_GEMM = "sm80_xmma_gemm_f32f32_f32f32_f32_tn_n_tilesize128x128x8_stage3_warpsize2x2x1_ffma_aligna4"
ADD = "void at::native::vectorized_elementwise_kernel<4, at::native::CUDAFunctor_add<float>>()"
LAUNCH = 5


class Job:
    def __init__(self, card=H100):
        self.trace = Trace(deviceProperties=[card] if card else [])
        self.host = self.gpu = 0
        self._steps = 0

    def launch(self, name, duration, grid=(1024, 1, 1)):
        start = max(self.gpu, self.host + LAUNCH)
        correlation = self.trace.call("cudaLaunchKernel", self.host, LAUNCH)
        self.trace.gpu(name, start, duration, correlation, args={"grid": grid, "block": [128, 1, 1]})
        self.host += LAUNCH
        self.gpu = start + duration

    def copy(self, direction, size, duration, memory="Pageable", stream=7):
        """The host waits for it. On another stream it does not wait for earlier work."""
        ends = (memory, "Device") if direction == "HtoD" else ("Device", memory)
        start = max(self.gpu if stream == 7 else 0, self.host + LAUNCH)
        correlation = self.trace.call("cudaMemcpyAsync", self.host, start + duration - self.host)
        name = f"Memcpy {direction} ({' -> '.join(ends)})"
        self.trace.gpu(
            name, start, duration, correlation, stream, category="gpu_memcpy", args={"bytes": size}
        )
        self.host = start + duration
        self.gpu = max(self.gpu, self.host)

    def synchronise(self):
        end = max(self.gpu, self.host) + 1
        self.trace.call("cudaDeviceSynchronize", self.host, end - self.host)
        self.host = end

    def rest(self, duration):
        self.host += duration

    @contextlib.contextmanager
    def within(self, category, name, **args):
        start = self.host
        self.host += 1
        yield
        self.host += 1
        self.trace.span(category, name, start, self.host - start, args=args)

    def python(self, name):
        return self.within("python_function", name)

    def step(self, **args):
        """With arguments, it is one that gputap exported."""
        self._steps += 1
        if args:
            return self.within("gputap_step", "training step", **args)
        return self.within("user_annotation", f"ProfilerStep#{self._steps}")

    def counter(self, name, *values):
        """The values follow each other evenly, over the job so far."""
        for index, value in enumerate([*values, values[-1]]):
            time = ORIGIN_US + self.gpu * index // len(values)
            event = {"ph": "C", "cat": "metrics", "name": name, "pid": PID, "tid": PID, "ts": time}
            self.trace.events.append({**event, "args": {"GPU-1": value}})
