"""What the tests of query and export share."""

import json

from support.paths import ROOT
from support.traces import Trace

CAPTURE = ROOT / "tests/fixtures/format-1-h100-train"
AWKWARD_NAME = '=1+1;"a",\x1b[31m\u009b\n😀 7'


def ask(gputap, inputs, sql, *options):
    """The rows, as tuples."""
    inputs = inputs if isinstance(inputs, list) else [inputs]
    rows = json.loads(gputap.run("query", *inputs, sql, "--format", "json", *options).stdout)
    return [tuple(row.values()) for row in rows]


def layered_trace(**top):
    """Two steps with every kind of event. In each, two kernels overlap on stream 7."""
    trace = Trace(**top)
    for step, at in enumerate((0, 1000)):
        link = {"External id": 10 + step}
        trace.annotation(f"ProfilerStep#{step}", at, 900)
        trace.python("train.py(7): step", at, 800)
        trace.python("nn.Module: Linear_0", at + 5, 100)
        trace.operator("aten::mm", at + 10, 50, args={**link, "Input Dims": [[2, 3], [3, 4]], "fast": True})
        shape = {"grid": [4, 2, 1], "block": [128, 1, 1], "registers per thread": 32, "shared memory": 0}
        trace.kernel("gemm", at + 100, 100, launched=at + 20, args={**link, **shape})
        trace.kernel(AWKWARD_NAME, at + 150, 100, launched=at + 110)
        trace.kernel("ncclKernel_AllReduce", at + 200, 200, launched=at + 120, stream=9)
        copy = trace.call("cudaMemcpyAsync", at + 410, 5)
        trace.gpu("Memcpy HtoD", at + 420, 10, copy, category="gpu_memcpy", args={"bytes": 4096})
        graph = trace.call("cudaGraphLaunch", at + 500, 5)
        for node in range(3):
            trace.gpu("node", at + 510 + 10 * node, 10, graph)
        trace.span("gpu_user_annotation", "on card", at + 100, 150, tid=7, pid=0)
        counter = {"ph": "C", "name": "queue", "pid": 100, "tid": 100, "ts": 1_000_000 + at}
        trace.events.append({**counter, "args": {"depth": step + 0.1}})
    return trace
