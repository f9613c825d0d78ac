"""Writes small traces as PyTorch's profiler does. Times are whole microseconds from ORIGIN_US."""

import itertools
import json

ORIGIN_US = 1_000_000
PID = 100
US = 1000


def at_ns(time_us):
    """The time that a report gives for one of these."""
    return (ORIGIN_US + time_us) * US


class Trace:
    """`top` holds keys for the top level, such as distributedInfo. `args` are an event's own."""

    def __init__(self, **top):
        self.top = top
        self.events = []
        self._correlations = itertools.count(1)

    def span(self, category, name, start, duration, tid=PID, pid=PID, args=None):
        event = {"ph": "X", "cat": category, "name": name, "pid": pid, "tid": tid}
        self.events.append({**event, "ts": ORIGIN_US + start, "dur": duration, "args": args or {}})

    def operator(self, name, start, duration, **options):
        self.span("cpu_op", name, start, duration, **options)

    def annotation(self, name, start, duration, **options):
        self.span("user_annotation", name, start, duration, **options)

    def python(self, name, start, duration, **options):
        """The name is "file(line): function" or "nn.Module: Name_0"."""
        self.span("python_function", name, start, duration, **options)

    def call(self, name, start, duration, tid=PID, args=None):
        """Returns its correlation id."""
        correlation = next(self._correlations)
        self.span(
            "cuda_runtime", name, start, duration, tid, args={"correlation": correlation, **(args or {})}
        )
        return correlation

    def gpu(self, name, start, duration, correlation=None, stream=7, device=0, category="kernel", args=None):
        link = {"correlation": correlation} if correlation else {}
        args = {"device": device, "stream": stream, **link, **(args or {})}
        self.span(category, name, start, duration, tid=stream, pid=device, args=args)

    def kernel(self, name, start, duration, launched=None, tid=PID, **options):
        """With a launch call of 1 µs at `launched`, which is by default 2 µs before its start."""
        correlation = self.call("cudaLaunchKernel", start - 2 if launched is None else launched, 1, tid)
        self.gpu(name, start, duration, correlation, **options)

    def save(self, path):
        path.write_text(json.dumps({"schemaVersion": 1, **self.top, "traceEvents": self.events}, indent=1))
        return path
