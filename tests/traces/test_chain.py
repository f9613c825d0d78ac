"""From the Python line to the kernel, and time by operator and module."""

import collections
import gzip
import json
import subprocess
from decimal import Decimal

import pytest

from support.paths import dependency, shared
from support.traces import PID, US, Trace

AUTOGRAD = PID + 1


def by_name(rows, key="name"):
    return {row[key]: row for row in rows}


def origin_of(process, kernel):
    return by_name(process["top_kernels"])[kernel]["origins"][0]


def model_trace():
    trace = Trace()
    trace.python("train.py(10): step", 0, 1000)
    trace.annotation("forward", 5, 500)
    trace.python("nn.Module: Block_0", 10, 400)
    trace.python("model.py(20): forward", 11, 390)
    for number, start in enumerate((20, 200)):
        trace.python(f"nn.Module: Linear_{number}", start, 100)
        trace.python("torch/nn/modules/linear.py(116): forward", start + 1, 90)
        trace.operator("aten::linear", start + 10, 60)
        trace.operator("aten::addmm", start + 20, 40)
        trace.kernel("gemm", start + 40, 50, launched=start + 30)
    trace.operator("aten::relu", 350, 20)
    trace.kernel("relu", 365, 10, launched=355)
    return trace


def test_a_kernel_leads_back_to_the_users_line(analyse):
    assert origin_of(analyse(model_trace()), "gemm") == {
        "python": {"function": "forward", "file": "model.py", "line": 20},
        "module": None,  # two modules launch it
        "annotation": "forward",
        "outer_operator": "aten::linear",
        "operator": "aten::addmm",
        "call": "cudaLaunchKernel",
        "count": 2,
        "total_ns": 100 * US,
    }


def test_time_by_operator_module_and_function(analyse):
    process = analyse(model_trace())

    def times(row):
        return [
            row["count"],
            *(row[key] // US for key in ("total_ns", "self_ns", "gpu_total_ns", "gpu_self_ns")),
        ]

    assert {row["name"]: times(row) for row in process["top_operators"]} == {
        "aten::addmm": [2, 80, 80, 100, 100],
        "aten::relu": [1, 20, 20, 10, 10],
        "aten::linear": [2, 120, 40, 100, 0],
    }
    assert {row["name"]: times(row) for row in process["top_module_classes"]} == {
        "Block": [1, 400, 200, 110, 10],
        "Linear": [2, 200, 200, 100, 100],
    }
    assert times(by_name(process["top_modules"])["Linear_1"]) == [1, 100, 100, 50, 50]
    assert times(by_name(process["top_python"], "file")["train.py"]) == [1, 1000, 600, 110, 0]


def test_the_order_of_events_in_the_file_does_not_matter(analyse):
    forward, backward = model_trace(), model_trace()
    backward.events.reverse()
    keys = ["top_operators", "top_modules", "top_python", "top_kernels", "idle_by_host_activity"]
    first, second = analyse(forward), analyse(backward)
    assert [first[key] for key in keys] == [second[key] for key in keys]


def test_a_range_within_one_like_it_counts_once(analyse):
    trace = Trace()
    trace.python("nn.Module: Sequential_0", 0, 100)
    trace.python("nn.Module: Sequential_1", 10, 50)
    trace.operator("aten::to", 20, 30)
    trace.operator("aten::to", 25, 10)
    trace.kernel("cast", 40, 7, launched=30)
    process = analyse(trace)
    for row, total in ((process["top_operators"][0], 30), (process["top_module_classes"][0], 100)):
        assert (row["count"], row["total_ns"], row["gpu_total_ns"]) == (2, total * US, 7 * US)


def test_of_two_that_start_together_the_longer_is_outside(analyse):
    trace = Trace()
    trace.operator("inner", 0, 10)
    trace.operator("outer", 0, 20)
    trace.kernel("kernel", 30, 1, launched=5)
    origin = origin_of(analyse(trace), "kernel")
    assert (origin["outer_operator"], origin["operator"]) == ("outer", "inner")


def test_every_kernel_of_a_graph_counts_for_its_launch(analyse):
    trace = Trace()
    trace.python("serve.py(5): decode", 0, 100)
    correlation = trace.call("cudaGraphLaunch", 10, 20)
    for number in range(30):
        trace.gpu("node", 200 + 10 * number, 5, correlation)
    origin = origin_of(analyse(trace), "node")
    assert (origin["call"], origin["python"]["function"], origin["count"]) == (
        "cudaGraphLaunch",
        "decode",
        30,
    )


def test_the_external_id_links_a_call_whose_thread_has_another_number(analyse):
    trace = Trace()
    trace.operator("aten::mm", 0, 50, args={"External id": 900})
    trace.gpu("linked", 60, 5, trace.call("cudaLaunchKernel", 10, 5, tid=-5, args={"External id": 900}))
    trace.gpu("too late", 90, 5, trace.call("cudaLaunchKernel", 80, 5, tid=-5, args={"External id": 900}))
    process = analyse(trace)
    assert [origin_of(process, name)["operator"] for name in ("linked", "too late")] == ["aten::mm", None]


def test_backward_work_counts_for_the_module_of_its_forward(analyse):
    trace = model_trace()
    trace.operator("AddmmBackward0", 600, 100, tid=AUTOGRAD)
    trace.operator("aten::mm", 610, 50, tid=AUTOGRAD)
    trace.kernel("gradient", 640, 70, launched=620, tid=AUTOGRAD)
    flow = {"cat": "fwdbwd", "name": "fwdbwd", "id": 1, "pid": PID}
    addmm, backward = (
        next(e for e in trace.events if e["name"] == n) for n in ("aten::addmm", "AddmmBackward0")
    )
    trace.events.append({**flow, "ph": "s", "tid": PID, "ts": addmm["ts"]})
    trace.events.append({**flow, "ph": "f", "tid": AUTOGRAD, "ts": backward["ts"], "bp": "e"})
    process = analyse(trace)
    assert origin_of(process, "gradient")["module"] == "Linear_0"
    assert by_name(process["top_modules"])["Linear_0"]["gpu_total_ns"] == 120 * US


@pytest.mark.parametrize(
    "name", ["hta_nccl_metadata.json.gz", "tracelens_h100_qwen.json.gz", "kineto_2021_06_resnet50.json.gz"]
)
def test_kernels_count_for_the_operators_that_pytorch_names(gputap, tmp_path, name):
    """PyTorch gives each kernel its operator's id. Without those ids, nesting must find nearly the same."""
    original = shared(f"traces/files/{name}")
    text = gzip.decompress(original.read_bytes())
    events = [event for event in json.loads(text, parse_float=Decimal)["traceEvents"] if event["ph"] == "X"]
    operators = {e["args"]["External id"]: e["name"] for e in events if e["cat"] in ("cpu_op", "Operator")}
    expected = collections.Counter()
    for event in (event for event in events if "stream" in event["args"]):
        external_id = event["args"].get("External id", event["args"].get("external id"))
        if external_id in operators:
            expected[operators[external_id]] += int(event["dur"] * US)
    assert len(expected) > 8
    (tmp_path / "bare.json").write_bytes(text.replace(b"xternal id", b"x"))
    for path, tolerance in ((original, 0), (tmp_path / "bare.json", 0.01)):
        found = by_name(gputap.report(path).only["top_operators"])
        for operator, gpu_ns in expected.most_common(8):
            assert abs(found[operator]["gpu_self_ns"] - gpu_ns) <= tolerance * gpu_ns, (path, operator)


TORCH_JOB = """
import json, sys, torch
model = torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.GELU(), torch.nn.Linear(64, 8))
with torch.profiler.profile(with_stack=True) as profile:
    for _ in range(3):
        model(torch.randn(32, 64)).square().mean().backward()
profile.export_chrome_trace(sys.argv[1])
print(json.dumps({row.key: [row.count, row.self_cpu_time_total] for row in profile.key_averages()}))
"""


def test_operator_times_match_pytorchs_own_table(gputap, tmp_path):
    path = tmp_path / "torch.json"
    job = subprocess.run(
        [dependency("torch/bin/python"), "-c", TORCH_JOB, path], capture_output=True, check=True
    )
    expected = json.loads(job.stdout)
    process = gputap.report(path).only
    operators = by_name(process["top_operators"])
    for name in ("aten::addmm", "aten::mm", "aten::linear", "aten::gelu", "AddmmBackward0"):
        assert operators[name]["count"] == expected[name][0]
        assert operators[name]["self_ns"] == pytest.approx(expected[name][1] * US, abs=100)
    counts = {row["name"]: row["count"] for row in process["top_module_classes"]}
    assert counts == {"Sequential": 3, "Linear": 6, "GELU": 3}
