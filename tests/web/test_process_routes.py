"""The routes of the page of one process."""

import bisect
import random

import pytest

from support.paths import ROOT
from support.traces import US, Trace

FULL = ROOT / "tests/fixtures/format-1-h100-full"
KERNELS = 250
random_durations_ns = [int(2 ** random.Random(seed).uniform(0, 30)) for seed in range(300)]


def shaped(*dims):
    return {"Input Dims": list(dims), "Input type": ["float"] * len(dims)}


@pytest.fixture(scope="module")
def made(view, tmp_path_factory):
    trace = Trace()
    trace.python("train.py(3): outer", 0, 100)
    trace.python("/x/site-packages/lib.py(9): inner", 5, 90)
    trace.operator("aten::add", 10, 5, args={**shaped([2, 3], [3]), "Sequence number": 1})
    trace.operator("aten::add", 20, 7, args={**shaped([2, 3], [3]), "Sequence number": 2})
    trace.operator("aten::add", 30, 20, args=shaped([8]))
    trace.operator("aten::add", 60, 1)
    trace.kernel("launched", 40, 4, launched=32)
    for number in range(KERNELS):
        trace.gpu(
            f"kernel {number}", 100 + number, 0.5, args={"grid": [number + 1, 1, 1], "block": [32, 1, 1]}
        )
    for stream, duration_ns in enumerate(random_durations_ns):
        trace.gpu("spread", 1000 + stream, duration_ns / US, stream=stream % 8)
    for time in range(1000):
        value = {"depth": 900 if time == 501 else time % 2}
        trace.events.append({**trace.events[0], "ph": "C", "name": "queue", "args": value})
        trace.events[-1]["ts"] += time
    return view(trace.save(tmp_path_factory.mktemp("made") / "trace.json"))


@pytest.fixture(scope="module")
def report(view):
    return view(FULL).get("processes/0/report")


def paths_of(flame):
    """The self time of each stack, by its functions."""
    paths = []
    for parent, frame, _, _ in flame["nodes"]:
        paths.append((*(paths[parent] if parent >= 0 else ()), flame["frames"][frame]["function"]))
    return {path: node[3] for path, node in zip(paths, flame["nodes"], strict=True) if node[3]}


def test_the_lists_repeat_the_report(view, report):
    kernels = view(FULL).get("processes/0/kernels")["rows"]
    for listed, top in zip(kernels, report["top_kernels"], strict=True):
        assert listed.pop("origins") == top.pop("origins")
        shapes = listed.pop("shapes")
        assert (len(shapes), shapes[0]["grid"]) == (min(listed.pop("shape_count"), 20), top["grid"])
        assert listed == pytest.approx({key: top[key] for key in top if key != "share"}, rel=1e-5)
    ranges = view(FULL).get("processes/0/ranges")
    for kind, key in ("operator", "top_operators"), ("module", "top_modules"):
        for listed, top in zip(ranges[kind]["rows"][:100], report[key], strict=True):
            assert listed.items() >= top.items()


def test_the_list_of_kernels_goes_on_where_the_report_ends(made):
    kernels = made.get("processes/0/kernels")
    assert kernels["count"] == len(kernels["rows"]) == KERNELS + 2
    assert {row["name"]: row["grid"] for row in kernels["rows"]}["kernel 249"] == [250, 1, 1]


def test_a_python_call_has_the_name_of_its_events(made):
    names = {row["name"]: row["event_name"] for row in made.get("processes/0/ranges")["python"]["rows"]}
    assert names == {"outer": "train.py(3): outer", "inner": "/x/site-packages/lib.py(9): inner"}


def test_each_duration_is_counted_between_its_edges(made):
    [spread] = (row for row in made.get("processes/0/durations")["rows"] if row["name"] == "spread")
    bars = [[] for _ in spread["counts"]]
    for index, duration_ns in enumerate(random_durations_ns):
        assert duration_ns >= spread["edges_ns"][0]
        bars[bisect.bisect(spread["edges_ns"], duration_ns) - 1].append((duration_ns, -(1000 + index) * US))
    assert 20 <= len(bars) <= 40
    assert spread["counts"] == [len(bar) for bar in bars]
    assert spread["longest"] == [[-max(bar)[1], max(bar)[0]] if bar else None for bar in bars]


@pytest.mark.parametrize(
    ("of", "key"), [("gpu", "top_kernels"), ("calls", "api_calls"), ("operators", "top_operators")]
)
def test_histograms_count_what_the_report_counts(view, report, of, key):
    counts = {
        row["name"]: sum(row["counts"]) for row in view(FULL).get("processes/0/durations", of=of)["rows"]
    }
    assert counts.items() >= {row["name"]: row["count"] for row in report[key]}.items() > {}.items()


def test_calls_with_the_same_shapes_are_one_row(made):
    inputs = made.get("processes/0/inputs", operator="aten::add")
    rows = [(row["dims"], row["count"], row["total_ns"], row["longest_start_ns"]) for row in inputs["rows"]]
    assert rows == [([[8]], 1, 20 * US, 30 * US), ([[2, 3], [3]], 2, 12 * US, 20 * US)]
    assert inputs["unlisted_calls"] == 1


def test_the_inputs_of_all_operators_are_those_of_each(view):
    operators = view(FULL).get("processes/0/inputs")["operators"]
    ranges = view(FULL).get("processes/0/ranges")["operator"]["rows"]
    calls = {
        name: one["unlisted_calls"] + sum(row["count"] for row in one["rows"])
        for name, one in operators.items()
    }
    assert calls == {row["name"]: row["count"] for row in ranges}
    for name in ("aten::copy_", "aten::mm"):
        own = view(FULL).get("processes/0/inputs", operator=name)
        assert (operators[name]["count"], operators[name]["rows"]) == (own["count"], own["rows"][:20])


def test_a_counter_keeps_its_spike(made):
    [queue] = made.get("processes/0/counters")["rows"]
    assert (queue["samples"], len(queue["points"]), queue["max"]) == (1000, 100, 900)
    assert [time // US // 10 for time, _, most, _ in queue["points"] if most == 900] == [49]
    groups = made.get("timeline/tracks", process=0)["groups"]
    assert queue["track"] in [track["id"] for group in groups for track in group["tracks"]]


def test_a_flame_graph_of_traced_calls(made):
    flame = made.get("processes/0/flame", kind="host")
    assert paths_of(flame) == {
        ("outer",): 10 * US,
        ("outer", "inner"): 57 * US,
        ("outer", "inner", "aten::add"): 32 * US,
        ("outer", "inner", "aten::add", "cudaLaunchKernel"): 1 * US,
    }
    assert [frame["kind"] for frame in flame["frames"]] == ["python", "python_library", "operator", "call"]
    launched = "outer", "inner", "aten::add", "cudaLaunchKernel", "launched"
    assert paths_of(made.get("processes/0/flame", kind="gpu"))[launched] == 4 * US


def test_a_limit_drops_frames_and_no_time(made):
    flame = made.get("processes/0/flame", kind="host", limit=2)
    assert flame == {**flame, "count": 4, "total_ns": 100 * US}
    assert flame["nodes"] == [[-1, 0, 100 * US, 10 * US], [0, 1, 90 * US, 57 * US]]


def test_sampled_flame_graphs_hold_each_threads_time(view, report):
    def by_thread(kind):
        flame = view(FULL).get("processes/0/flame", kind=kind)
        assert sum(node[3] for node in flame["nodes"]) == flame["total_ns"]
        return {flame["frames"][frame]["tid"]: ns for parent, frame, ns, _ in flame["nodes"] if parent < 0}

    [python] = report["python_threads"]
    tid = python["tid"]
    assert by_thread("python") == {tid: python["total_ns"]}
    assert by_thread("python-cpu") == {tid: python["on_cpu_ns"]}
    assert by_thread("python-off-cpu") == {tid: python["total_ns"] - python["on_cpu_ns"]}
    threads = {thread["tid"]: thread for thread in report["cpu_threads"]}
    assert (
        sum(ns for tid, ns in by_thread("cpu").items() if tid in threads) == report["cpu_time"]["sampled_ns"]
    )
    assert by_thread("off-cpu")[tid] == threads[tid]["blocked_ns"] + threads[tid]["queued_ns"]


def test_phases_are_summed_over_whole_steps(view, report):
    sums = view(FULL).get("processes/0/phases")
    steps = [step for step in report["steps"] if not step["partial"]]
    assert (sums["steps"], sums["total_ns"]) == (len(steps), sum(step["duration_ns"] for step in steps))
    assert {phase["name"]: phase["host_ns"] for phase in sums["phases"]} == {
        name: sum(step["phases"][name]["host_ns"] for step in steps) for name in steps[0]["phases"]
    }


@pytest.mark.parametrize(
    ("route", "parameters", "status", "said"),
    [
        ("flame", {"kind": "fire"}, 400, "off-cpu"),
        ("flame", {"limit": 0}, 400, "limit"),
        ("durations", {"of": ""}, 400, "operators"),
        ("inputs", {"operator": "outer"}, 404, "no such operator"),
    ],
)
def test_bad_parameters_are_refused(made, route, parameters, status, said):
    assert said in made.refusal(f"processes/0/{route}", status=status, **parameters)
