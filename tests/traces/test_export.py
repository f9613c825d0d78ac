"""Each export, read by its real consumer."""

import gzip
import json
import random
import re

import pytest

import consumers
from asking import AWKWARD_NAME, CAPTURE, ask, layered_trace
from support.paths import shared
from support.traces import ORIGIN_US, PID, US, Trace, at_ns

GPU_KEYS = ("gpu_events", "gpu_time", "devices", "steps", "rank", "idle_by_cause", "top_operators")
CHAIN = "SELECT count(*), count(call), sum(hash(c)) FROM gpu_chain c"
SLICES = "SELECT name, ts, dur FROM slice ORDER BY 1, 2, 3"
EVENTS = " UNION ALL ".join(
    f"SELECT name, start_ns, duration_ns FROM {view}"
    for view in ("kernels", "copies", "calls", "named_spans")
)
ARROWS = (
    "SELECT a.name, b.name, b.ts FROM flow JOIN slice a ON a.id = slice_out JOIN slice b ON b.id = slice_in"
)


@pytest.fixture
def export(gputap, tmp_path):
    def run(source, form, *options, name=None):
        path = tmp_path / (name or f"export.{form}")
        gputap.run("export", source, "--format", form, "-o", path, *options)
        return path

    return run


@pytest.fixture
def trace(tmp_path):
    return layered_trace(distributedInfo={"rank": 3}).save(tmp_path / "trace.json")


@pytest.fixture
def ranks(tmp_path):
    """Both have one pid, and the clock of rank 1 began 5 µs later."""
    (tmp_path / "ranks").mkdir()
    for rank in (0, 1):
        base_ns = 1_700_000_000 * 10**9 + rank * 5 * US
        layered_trace(distributedInfo={"rank": rank}, baseTimeNanoseconds=base_ns).save(
            tmp_path / f"ranks/{rank}.json"
        )
    return tmp_path / "ranks"


def test_perfetto_has_every_layer(gputap, export, trace):
    slices, arrows, counters, depths, args = consumers.perfetto(
        export(trace, "perfetto"),
        SLICES,
        ARROWS,
        "SELECT name, ts, value FROM counter JOIN counter_track t ON t.id = track_id ORDER BY ts",
        "SELECT DISTINCT s.name, t.name, depth FROM slice s JOIN track t ON t.id = track_id",
        "SELECT DISTINCT name, key, display_value FROM slice JOIN args USING (arg_set_id)",
    )
    assert slices == sorted(ask(gputap, trace, EVENTS))
    assert sorted(arrows) == sorted(ask(gputap, trace, "SELECT call, name, start_ns FROM gpu_chain"))
    assert counters == [("queue depth", at_ns(0), 0.1), ("queue depth", at_ns(1000), 1.1)]
    assert {("gemm", "GPU 0 stream 7", 0), (AWKWARD_NAME, "GPU 0 stream 7", 0), ("aten::mm", None, 3)} <= set(
        depths
    )
    assert {
        ("aten::mm", "debug.Input Dims", "[[2, 3], [3, 4]]"),
        ("aten::mm", "debug.fast", "true"),
        ("gemm", "debug.grid", "[4, 2, 1]"),
        ("Memcpy HtoD", "debug.bytes", "4096"),
    } <= {(name, key.replace("_", " "), value) for name, key, value in args}


def test_perfetto_keeps_the_times_of_ranges_that_overlap_in_any_way(gputap, export, tmp_path):
    rng = random.Random(3)
    trace = Trace()
    for number in range(1500):
        add = rng.choice([trace.operator, trace.annotation, trace.gpu])
        add(f"e{number}", rng.randrange(200), rng.choice([0, 1, 2, 5, 40]))
    for depth in range(600):
        trace.python(f"a.py(1): f{depth}", 1000 + depth, 2000 - 2 * depth)
    path = trace.save(tmp_path / "tangle.json")
    assert consumers.perfetto(export(path, "perfetto"), SLICES) == [sorted(ask(gputap, path, EVENTS))]


@pytest.mark.parametrize("form", ["perfetto", "chrome"])
def test_ranks_lie_apart_on_one_clock(export, ranks, form):
    steps, arrows = consumers.perfetto(
        export(ranks, form),
        "SELECT p.name, ts FROM slice s JOIN thread_track t ON t.id = track_id JOIN thread USING (utid) "
        "JOIN process p USING (upid) WHERE s.name = 'ProfilerStep#0' ORDER BY 1",
        "SELECT b.ts - a.ts FROM flow JOIN slice a ON a.id = slice_out JOIN slice b ON b.id = slice_in "
        "WHERE b.name = 'gemm'",
    )
    assert steps == [("rank 0", at_ns(0)), ("rank 1", at_ns(5))]
    assert arrows == [(80 * US,)] * 4


def test_perfetto_shows_a_real_capture_with_its_samples(gputap, export):
    sums, arrows, (sampled,), threads = consumers.perfetto(
        export(CAPTURE, "perfetto"),
        "SELECT count(*), sum(dur) FROM slice WHERE category <> 'python_sample'",
        "SELECT count(*) FROM flow",
        "SELECT sum(dur) FROM slice WHERE category = 'python_sample' AND name LIKE 'train_step (%.py:52)'",
        "SELECT name FROM thread WHERE tid = 5692",
    )
    assert sums == ask(gputap, CAPTURE, f"SELECT count(*), sum(duration_ns) FROM ({EVENTS})")
    assert arrows == ask(gputap, CAPTURE, "SELECT count(call) FROM gpu_chain")
    assert threads == [("python3",)]
    folded = export(CAPTURE, "folded", "--stacks", "python").read_text().splitlines()
    weights = sum(int(line.split()[-1]) for line in folded if re.search(r"train_step \(\S+:52\)", line))
    assert weights and sampled[0] == pytest.approx(weights, rel=0.02)


@pytest.mark.parametrize(
    "source", ["made", "capture", "hta_ns_resolution.json.gz", "kineto_2021_06_resnet50.json.gz"]
)
def test_a_chrome_export_imports_to_the_same_numbers(gputap, export, trace, source):
    path = {"capture": CAPTURE, "made": trace}.get(source) or shared(f"traces/files/{source}")
    exported = export(path, "chrome", name="export.json.gz")
    before, after = gputap.report(path).only, gputap.report(exported)
    assert not after["warnings"]
    assert {key: after.only[key] for key in GPU_KEYS} == {key: before[key] for key in GPU_KEYS}
    # Only a capture's launches have the lines of samples.
    chain = CHAIN.replace("gpu_chain", "(SELECT * EXCLUDE (function, file, line) FROM gpu_chain)")
    chain = chain if source == "capture" else CHAIN
    assert ask(gputap, exported, chain) == ask(gputap, path, chain)


def test_chrome_keeps_the_order_of_work_that_starts_together(export, tmp_path):
    """The first of them ends a gap, and so decides its cause."""
    trace = Trace()
    for name, duration in (("a", 1), ("b", 9), ("c", 0)):
        trace.gpu(name, 10, duration)
    events = json.loads(export(trace.save(tmp_path / "ties.json"), "chrome").read_text())["traceEvents"]
    assert [event["name"] for event in events if event["ph"] == "X"] == ["a", "b", "c"]


def test_an_operators_call_stack_and_odd_arguments_survive(gputap, export, tmp_path):
    trace = Trace()
    trace.operator("aten::mm", 1, 9, args={"Call stack": "a.py(3): inner;b.py(8): outer;", "big": 2**70})
    trace.kernel("gemm", 20, 1, launched=2)
    path = trace.save(tmp_path / "stack.json")
    sql = "SELECT file, line, args FROM gpu_chain, operators"
    assert ask(gputap, export(path, "chrome"), sql) == [("a.py", 3, {"big": 2**70})]
    (values,) = consumers.perfetto(export(path, "perfetto"), "SELECT string_value FROM args")
    assert (f'{{"big":{2**70}}}',) in values


def test_chrome_has_kinetos_words_and_every_digit(export, tmp_path):
    path = layered_trace().save(tmp_path / "trace.json")
    path.write_text(path.read_text().replace(f'"ts": {ORIGIN_US + 100},', '"ts": 1712195495505582.988,', 1))
    text = gzip.decompress(export(path, "chrome", name="out.gz").read_bytes())
    events = json.loads(text, parse_float=str)["traceEvents"]
    assert [event for event in events if event["name"] == "gemm"][-1] == {
        **{"ph": "X", "cat": "kernel", "name": "gemm", "pid": 0, "tid": 7},
        **{"ts": "1712195495505582.988", "dur": "100.000"},
        "args": {"External id": 10, "correlation": 1, "device": 0, "stream": 7, "registers per thread": 32}
        | {"shared memory": 0, "grid": [4, 2, 1], "block": [128, 1, 1]},
    }


def test_pprof_holds_each_kind_of_time(gputap, export):
    path = export(CAPTURE, "pprof")
    assert gzip.decompress(path.read_bytes())
    ((gpu_ns, python_ns),) = ask(
        gputap, CAPTURE, "SELECT (SELECT sum(end_ns - start_ns) FROM gpu_events), sum(weight_ns) FROM samples"
    )
    top = consumers.pprof("-top", "-unit=ns", path)
    assert "Type: gpu_time" in top and f"of {gpu_ns}ns total" in top
    lines = consumers.pprof("-top", "-lines", "-unit=ns", "-sample_index=python_time", path)
    assert f"of {python_ns}ns total" in lines and re.search(r"train_step \S+train_transformer.py:52", lines)


def test_pprof_labels_ranks(export, ranks):
    traces = consumers.pprof(
        "-traces", "-unit=ns", "-tagfocus=rank=^1$", "-focus=gemm", export(ranks, "pprof")
    )
    assert traces.count("rank:") == 1
    assert re.search(r"200000ns\s+gemm\s+cudaLaunchKernel\s+aten::mm\s", traces)


def test_folded_stacks_make_a_flame_graph(gputap, export, ranks):
    path = export(ranks, "folded")
    assert re.search(
        r"^rank 1;step \(train.py:7\);.*aten::mm;cudaLaunchKernel;gemm 200000$", path.read_text(), re.M
    )
    ((gpu_ns,),) = ask(gputap, ranks, "SELECT sum(end_ns - start_ns) FROM gpu_events")
    svg = consumers.flamegraph(path)
    assert f"all ({gpu_ns:,} ns" in svg and "_7 (200,000 ns" in svg
    host = export(ranks, "folded", "--stacks=host", "--rank=1").read_text()
    assert re.search(r"^step \(train.py:7\);.*aten::mm 98000$", host, re.M)


def test_pandas_reads_the_csv(gputap, export, trace):
    path = export(trace, "csv")
    columns = "['rank', 'kind', 'name', 'start_ns', 'duration_ns', 'stream']"
    work, tids, args, values = consumers.pandas(
        path,
        f"[frame[frame.table == 'gpu_events'][{columns}].values.tolist(), "
        "frame.tid.dropna().unique().tolist(), "
        "frame[frame.kind == 'operator'].args.tolist(), frame.value.dropna().tolist()]",
    )
    named = "if(name LIKE '=%', '''' || name, name)"
    expected = ask(
        gputap, trace, f"SELECT 3, kind, {named}, start_ns, duration_ns, stream FROM gpu_chain ORDER BY 4"
    )
    assert [tuple(row) for row in work] == expected
    assert (tids, values) == ([PID], [0.1, 1.1])
    assert [json.loads(text)["Input Dims"] for text in args] == [[[2, 3], [3, 4]]] * 2
