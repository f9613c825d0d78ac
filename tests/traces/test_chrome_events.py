"""What each kind of Chrome event becomes in a profile."""

import json
import random
from decimal import ROUND_HALF_UP, Decimal

import pytest

from support.gputap import finish
from support.paths import dependency
from support.traces import PID, Trace, at_ns

NAME = "(SELECT text FROM names WHERE id = {}_id)".format
ARGS = "(SELECT text FROM args WHERE id = args_id)"

PROFILED_JOB = """
import sys, torch
model = torch.nn.Linear(8, 4)
schedule = torch.profiler.schedule(wait=0, warmup=1, active=2, repeat=1)
with torch.profiler.profile(schedule=schedule, with_stack=True, record_shapes=True, profile_memory=True) as p:
    for step in range(3):
        with torch.profiler.record_function("forward"):
            model(torch.ones(2, 8)).sum().backward()
        p.step()
p.export_chrome_trace(sys.argv[1])
"""


class Imported:
    def __init__(self, gputap, path):
        self._gputap, self._profile = gputap, gputap.new_folder()
        gputap.run("import", path, "-o", self._profile)

    def report(self):
        return self._gputap.report(self._profile)

    def rows(self, sql):
        printed = self._gputap.run("query", "--format", "json", self._profile, sql).stdout
        return [tuple(row.values()) for row in json.loads(printed)]


@pytest.fixture
def load(gputap, tmp_path):
    def load_events(events, **after):
        (tmp_path / "trace.json").write_text(json.dumps({"traceEvents": events, **after}))
        return Imported(gputap, tmp_path / "trace.json")

    return load_events


def event(phase, name, time_us, **fields):
    return {"ph": phase, "name": name, "pid": 1, "tid": 2, "ts": time_us, **fields}


def test_times_are_exact_in_any_spelling(gputap, tmp_path):
    chance = random.Random(1)

    def spell(most_digits):
        whole = chance.randrange(1, 10 ** chance.randint(1, most_digits))
        fraction = "".join(chance.choices("0459", k=chance.choice([0, 1, 2, 3, 3, 4, 5, 16, 20])))
        plain = f"{whole}.{fraction}".rstrip(".")
        return chance.choice([plain, plain, plain, f'"{plain}"', f"{Decimal(plain):e}"])

    def exact_ns(text):
        digits = Decimal(text.strip('"')).as_tuple()
        return int(Decimal(digits._replace(exponent=digits.exponent + 3)).to_integral_value(ROUND_HALF_UP))

    times = [(spell(15), spell(9)) for _ in range(20_000)] + [("1790000123456789.1305", "0")] * 2
    events = (f'{{"ph": "X", "cat": "kernel", "name": "k", "ts": {ts}, "dur": {dur}}}' for ts, dur in times)
    (tmp_path / "trace.json").write_text(f"[{','.join(events)}]")
    rows = Imported(gputap, tmp_path / "trace.json").rows(
        "SELECT start_ns, end_ns - start_ns FROM gpu_events"
    )
    assert sorted(rows) == sorted((exact_ns(ts), exact_ns(dur)) for ts, dur in times)


def test_a_kernel_fills_its_columns_and_keeps_its_other_arguments(load):
    columns = {"grid": [4, 2, 1], "block": [128], "registers per thread": 32, "shared memory": 512}
    columns |= {"context": 3, "graph id": 5, "graph node id": 2**63 + 1, "Ev Idx": 9}
    rest = {"est. achieved occupancy %": 63, "nested": {"id": 1, "a b": [1, "x y"]}}
    trace = Trace()
    for link in (11, 12):
        trace.gpu(
            "gemm", link, 1, link, stream=20, device=1, args={**columns, "External id": 2 * link, **rest}
        )
    shape = (1, 20, 4, 2, 128, 1, 32, 512, 3, 5, 2**63 + 1, json.dumps(rest, separators=(",", ":")))
    assert load(trace.events).rows(
        "SELECT correlation_id, external_id, device, stream, grid_x, grid_y, block_x, block_y, registers, "
        f"static_shared_bytes, context, graph_id, graph_node_id, {ARGS} FROM gpu_events ORDER BY start_ns"
    ) == [(11, 22, *shape), (12, 24, *shape)]


def test_a_copy_of_2021_finds_its_device_and_stream_in_its_lane(load):
    args = {"bytes": 2**33, "memory bandwidth (GB/s)": 1.5, "external id": 4}
    copy = event("X", "Memcpy DtoH", 5, dur=1, cat="Memcpy", pid=3, tid="stream 7", args=args)
    assert load([copy]).rows("SELECT kind, device, stream, bytes, external_id, args_id FROM gpu_events") == [
        ("memcpy", 3, 7, 2**33, 4, 0)
    ]


def test_categories_choose_the_kind_of_span(load):
    kinds = [
        ("cpu_op", "aten::mm", "operator"),
        ("Operator", "ProfilerStep#6", "step"),
        ("user_annotation", "ProfilerStep#7", "step"),
        ("gpu_user_annotation", "ProfilerStep#7", "gpu_annotation"),
        ("user_annotation", "forward", "annotation"),
        ("python_function", "nn.Module: Linear_0", "module"),
        ("python_function", "a.py(1): f", "python"),
        ("cuda_sync", "Stream Sync", "gpu_sync"),
        ("overhead", "Buffer Request", "other"),
    ]
    events = [event("X", name, 1 + i, dur=1, cat=category) for i, (category, name, _) in enumerate(kinds)]
    assert (
        load(events).rows(f"SELECT {NAME('category')}, {NAME('name')}, kind FROM spans ORDER BY start_ns")
        == kinds
    )


def test_python_names_become_frames(load):
    frames = {
        "lib (old)/net.py(12): forward": ("forward", "lib (old)/net.py", 12),
        "Net.step (C:/a.py:7)": ("Net.step", "C:/a.py", 7),
        "<built-in method keys of dict object at 0x7f12>": (
            "<built-in method keys of dict object>",
            "<built-in>",
            0,
        ),
    }
    events = [event("X", name, 1 + i, dur=1, cat="python_function") for i, name in enumerate(frames)]
    assert load(events).rows(
        f"SELECT {NAME('function')}, {NAME('file')}, coalesce(line, 0) FROM python_stacks ORDER BY id"
    ) == list(frames.values())


def test_an_operators_call_stack_starts_at_its_innermost_frame(load):
    args = {"Call stack": "inner.py(2): g;outer.py(9): f;"}
    assert load([event("X", "aten::mm", 1, dur=1, cat="cpu_op", args=args)]).rows(
        "SELECT top.line, below.line FROM spans JOIN python_stacks top ON top.id = stack_id "
        "JOIN python_stacks below ON below.id = top.parent_id"
    ) == [(2, 9)]


def test_begins_and_ends_are_joined(load):
    imported = load(
        [
            event("E", "late", 1),
            event("B", "outer", 2),
            event("B", "other thread", 3, tid=3),
            event("B", "inner", 4, args={"a": 1}),
            event("b", "request", 5, id="0x10"),
            event("b", "request", 6, id=17),
            event("E", "", 7, args={"b": 2}),
            event("e", "request", 8, id=16, tid=3),
            event("e", "request", 9, id=17),
            event("E", "", 10),
            event("i", "mark", 11),
        ]
    )
    assert imported.rows(
        f"SELECT {NAME('name')}, kind, start_ns // 1000, end_ns // 1000, {ARGS} FROM spans ORDER BY start_ns"
    ) == [
        ("late", "instant", 1, 1, None),
        ("outer", "other", 2, 10, None),
        ("other thread", "other", 3, 11, None),
        ("inner", "other", 4, 7, '{"a":1,"b":2}'),
        ("request", "async", 5, 8, None),
        ("request", "async", 6, 9, None),
        ("mark", "instant", 11, 11, None),
    ]
    assert (
        "1 with no end, which run to the end of the trace, and 1 with no begin"
        in imported.report()["warnings"][0]
    )


def test_counters_and_memory_totals_become_series(load):
    memory = {"Total Reserved": 2048, "Total Allocated": 512, "Bytes": 64, "Device Type": 1, "Device Id": 3}
    counters = [event("C", "queue", time, args={"depth": 2.5}) for time in (1, 2)]
    assert load([*counters, event("i", "[memory]", 3, args=memory)]).rows(
        f"SELECT time_ns, {NAME('name')}, {NAME('series')}, value FROM counters ORDER BY time_ns, value"
    ) == [
        (1000, "queue", "depth", 2.5),
        (2000, "queue", "depth", 2.5),
        (3000, "[memory] GPU 3", "Total Allocated", 512),
        (3000, "[memory] GPU 3", "Total Reserved", 2048),
    ]


def test_flows_are_kept_unless_they_repeat_a_launch(load):
    launches = [
        event("s", "launch", 1, id=1, cat=c) for c in ("ac2g", "async", "async_gpu", "async_cpu_to_gpu")
    ]
    arrow = [event(phase, "fwdbwd", 2 + i, id=9, cat="fwdbwd") for i, phase in enumerate("stf")]
    rows = load(launches + arrow).rows("SELECT id, phase FROM flows ORDER BY time_ns")
    assert rows == [(9, "start"), (9, "step"), (9, "end")]


@pytest.mark.parametrize("flows_first", [True, False])
def test_flows_link_launches_that_have_no_correlation(load, flows_first):
    work, flows = [], []
    for number, (launched, started) in enumerate([(1, 30), (2, 20)], 5):
        work.append(event("X", f"launch {number}", launched, dur=1, cat="cuda_runtime"))
        work.append(event("X", f"kernel {number}", started, dur=1, cat="kernel", pid=0, tid=7))
        flows.append(event("s", "ac2g", launched, id=number, cat="ac2g"))
        flows.append(event("f", "ac2g", started, id=number, cat="ac2g", pid=0, tid=7))
    work.append(event("X", "other stream", 20, dur=1, cat="kernel", pid=0, tid=8))
    assert load(flows + work if flows_first else work + flows).rows(
        "SELECT g.start_ns // 1000 AS started, c.start_ns // 1000 AS launched FROM gpu_events g "
        "LEFT JOIN api_calls c USING (correlation_id) ORDER BY started, launched NULLS LAST"
    ) == [(20, 2), (20, None), (30, 1)]


def test_what_follows_the_events_describes_the_process(load):
    trace = Trace()
    trace.kernel("gemm", 10, 5, device=1)
    names = [{"ph": "M", "name": "thread_name", "pid": PID, "tid": PID, "args": {"name": "main"}}]
    imported = load(
        trace.events + names,
        distributedInfo={"rank": 5, "world_size": 8},
        host_name="node7",
        baseTimeNanoseconds=1790000000000000001,
        deviceProperties=[{"id": 0, "name": "idle"}, {"id": 1, "name": "H100", "numSms": 132}],
    )
    assert imported.rows("SELECT pid, rank, world_size, host, clock_offset_ns FROM processes") == [
        (PID, 5, 8, "node7", 1790000000000000001)
    ]
    assert imported.rows("SELECT name, sm_count FROM cards") == [("H100", 132)]
    assert imported.rows(f"SELECT tid, {NAME('name')}, (SELECT start_ns FROM gpu_events) FROM threads") == [
        (PID, "main", at_ns(10))
    ]


def test_jax_streams_are_gpu_work(load):
    def named(what, name, **lane):
        return {"ph": "M", "name": f"{what}_name", "pid": 1, **lane, "args": {"name": name}}

    kernel_args = {"correlation_id": "8", "hlo_op": "dot.1", "tf_op": "jit(f)/dot"}
    imported = load(
        [
            named("process", "/device:GPU:2"),
            named("thread", "Stream #13(Compute,MemcpyH2D)", tid=2),
            named("thread", "XLA Modules", tid=3),
            event("X", "gemm", 1, dur=1, pid=701, args={"correlation_id": "8"}),
            event("X", "gemm", 3, dur=2, args=kernel_args),
            event("X", "MemcpyH2D", 6, dur=1, args={"memcpy_details": "kind_src:pinned size:64 dest:0"}),
            event("X", "jit_f", 3, dur=4, tid=3),
            {},
        ]
    )
    assert imported.rows(
        f"SELECT kind, device, stream, {NAME('operator_name')}, coalesce(bytes, 0) "
        "FROM gpu_events ORDER BY start_ns"
    ) == [("kernel", 2, 13, "dot.1", 0), ("memcpy", 2, 13, None, 64)]
    assert imported.rows("SELECT kind, correlation_id FROM api_calls") == [("launch", 8)]
    assert imported.rows("SELECT kind, device FROM spans") == [("gpu_annotation", 2)]


def test_a_real_trace_of_torch_profiler_keeps_every_event(gputap, start, tmp_path):
    path = tmp_path / "torch.json"
    job = finish(start(dependency("torch/bin/python"), "-c", PROFILED_JOB, path))
    events = json.loads(path.read_text(), parse_float=Decimal)["traceEvents"]
    imported = Imported(gputap, path)
    assert sorted(imported.rows("SELECT start_ns, end_ns - start_ns FROM spans")) == sorted(
        (e["ts"] * 1000, e.get("dur", 0) * 1000) for e in events if e["ph"] in "Xi"
    )
    kinds = {kind for (kind,) in imported.rows("SELECT DISTINCT kind FROM spans")}
    assert kinds >= {"operator", "python", "module", "annotation", "step", "instant"}
    shapes = imported.rows(f"SELECT {ARGS} FROM spans WHERE {NAME('name')} = 'aten::linear'")
    assert [json.loads(args)["Input Dims"] for (args,) in shapes] == [[[2, 8], [4, 8], [4]]] * 2
    assert imported.rows("SELECT (SELECT count(*) FROM counters), (SELECT count(*) FROM flows)") == [
        (2 * sum(e["name"] == "[memory]" for e in events), sum(e.get("cat") == "fwdbwd" for e in events))
    ]
    report = imported.report()
    assert (report.only["pid"], len(report.only["steps"]), len(report["warnings"])) == (job.pid, 2, 1)
