"""Kineto's [memory] and [OutOfMemory] events."""

import gzip
import json
from pathlib import Path

import pytest

from allocator import GIB, MIB
from support.paths import dependency, shared
from support.traces import ORIGIN_US, PID, Trace


def memory_findings(report):
    return [f for f in report["findings"] if f["rule"] in ("memory_leak", "cache_growth", "fragmentation")]


def test_a_real_trace_has_the_totals_that_its_events_state(gputap):
    path = shared("traces/files/tracelens_mi300_qwen.json.gz")
    events = [
        e["args"]
        for e in json.loads(gzip.decompress(path.read_bytes()))["traceEvents"]
        if e["name"] == "[memory]"
    ]
    on_gpu = [event for event in events if event["Device Type"]]
    report = gputap.report(path)
    memory = report.only["memory"]
    assert memory_findings(report) == [] and memory["trace_entries"] == len(on_gpu) < len(events)
    assert memory["peak_allocated_bytes"] == max(event["Total Allocated"] for event in on_gpu)
    assert memory["allocated_bytes"] == on_gpu[-1]["Total Allocated"]
    assert memory["reserved_bytes"] == on_gpu[-1]["Total Reserved"]
    assert (memory["segments"], memory["requested_bytes"], memory["retries"]) == (None, None, None)
    assert "modeling_qwen2.py" in memory["devices"][0]["peak"]["lines"][1]["source"]["file"]


def test_a_real_trace_without_addresses_or_totals_claims_none(gputap):
    report = gputap.report(shared("traces/files/kineto_2021_06_resnet50.json.gz"))
    memory = report.only["memory"]
    assert (memory["allocated_bytes"], memory["peak_allocated_bytes"], memory_findings(report)) == (
        None,
        None,
        [],
    )
    assert memory["trace_actions"] == {"alloc": 4110, "free_completed": 4110}
    assert memory["account"]["live"]["reason"] == "the trace has no totals"
    assert memory["devices"][0]["growth"]["bytes"] == 0


@pytest.mark.soak
def test_torch_profiler_on_the_cpu_gives_no_gpu_memory(gputap, start, tmp_path):
    path = tmp_path / "trace.json"
    job = start(dependency("torch/bin/python"), Path(__file__).with_name("profiled_job.py"), path)
    job.wait()
    assert job.status == 0, job
    report = gputap.report(path)
    assert (report.only["memory"]["devices"], memory_findings(report)) == ([], [])

    # The same events, as if they were a GPU's.
    trace = json.loads(path.read_text())
    for event in trace["traceEvents"]:
        if event["name"] == "[memory]":
            event["args"].update({"Device Type": 1, "Device Id": 0})
    path.write_text(json.dumps(trace))
    (finding,) = gputap.report(path)["findings"]
    assert (finding["source"]["function"], finding["evidence"][0]["value"]) == ("remember", MIB)


def test_an_out_of_memory_event_has_its_request_and_operator(gputap, tmp_path):
    trace = Trace()
    trace.operator("aten::mm", 10, 10)
    trace.operator("aten::empty", 11, 5)
    trace.operator("aten::cat", 30, 10)
    for time, name, size, kind in [
        (12, "[memory]", GIB, 1),
        (31, "[OutOfMemory]", 2 * GIB, 1),
        (32, "[OutOfMemory]", 9, 0),
    ]:
        args = {"Bytes": size, "Addr": 4096, "Device Type": kind, "Device Id": 2}
        totals = {"Total Allocated": 5 * GIB, "Total Reserved": 8 * GIB}
        trace.events.append(
            {"ph": "i", "name": name, "pid": PID, "tid": PID, "ts": ORIGIN_US + time, "args": args | totals}
        )
    report = gputap.report(trace.save(tmp_path / "trace.json"))
    (device,) = report.only["memory"]["devices"]
    (oom,) = device["failures"]
    assert (device["device"], oom["request_bytes"], oom["source"]["function"]) == (2, 2 * GIB, "aten::cat")
    assert [(line["source"] and line["source"]["function"], line["bytes"]) for line in oom["lines"]] == [
        (None, 4 * GIB),
        ("aten::mm", GIB),
    ]
    assert (oom["free_bytes"], oom["device_free_bytes"]) == (3 * GIB, None)
    assert [finding["rule"] for finding in report["findings"]] == ["fragmentation"]
