"""The timeline's routes on real and odd profiles: tracks, chains, arrows, stacks, limits and refusals."""

import collections
import json
import random
import sys

import pytest

from support.child import Child
from support.paths import ROOT, needs_root, shared
from support.traces import ORIGIN_US, PID, Trace
from timelines import Recomputed, get_tile, items_of, listed_tracks, run_gputap, select

CAPTURE = ROOT / "tests/fixtures/format-1-h100-train"
FULL_CAPTURE = ROOT / "tests/fixtures/format-1-h100-full"
MARKUP = '<img src=x onerror="alert(1)">'
UNCOMPARED_KINDS = ("steps", "gpu", "counter", "connections", "python_samples", "native_samples")
JOB = """
import os, time
def rest():
    time.sleep(0.03)
def work():
    os.getppid()
    rest()
print("ready", flush=True)
while True:
    work()
"""


def find(server, text, **options):
    match = server.get("timeline/search", text=text, exact=1, **options)["match"]
    return server.get("timeline/event", track=match["track"], event=match["event"], depth=match["depth"] or 0)


def arrow_names(details):
    return [(arrow["from"]["name"], arrow["to"]["name"]) for arrow in details["arrows"]]


@pytest.fixture(scope="module")
def small(view, tmp_path_factory):
    trace = Trace()
    trace.python("train.py(3): main", 0, 100)
    trace.python("train.py(9): forward", 1, 50)
    trace.annotation("region", 2, 40)
    trace.operator("aten::linear", 3, 30)
    trace.operator("aten::mm", 4, 10, args={"Input Dims": [[2, 3]]})
    trace.kernel(MARKUP, 20, 5, launched=5, args={"grid": [4, 1, 1]})
    graph = trace.call("cudaGraphLaunch", 60, 2)
    for i in range(300):
        trace.gpu("node", 70 + 2 * i, 1, graph)
    trace.operator("MmBackward0", 80, 5, tid=101)
    for phase, tid, start in (("s", PID, 4), ("f", 101, 80)):
        point = {"ph": phase, "id": 1, "pid": PID, "tid": tid, "ts": ORIGIN_US + start}
        trace.events.append({**point, "cat": "fwdbwd", "name": "fwdbwd"})
    for depth in range(515):
        trace.operator(f"deep_{depth}", 1000 + depth, 2000 - 2 * depth, tid=102)
    trace.annotation("ProfilerStep#1", 0, 700)
    trace.gpu("é" * 300, 690, 1, stream=8)
    return view(trace.save(tmp_path_factory.mktemp("small") / "trace.json"))


def test_tracks_are_grouped_by_device_and_thread(small):
    listing = small.get("timeline/tracks", process=0)
    assert [(g["id"], [(t["id"], t["rows"]) for t in g["tracks"]]) for g in listing["groups"]] == [
        ("0.process.0", [("0.steps", 1), ("0.gpu", 1)]),
        ("0.device.0", [("0.stream.0.7", 1), ("0.stream.0.8", 1)]),
        (
            "0.thread.100",
            [
                ("0.phases.100", 1),
                ("0.annotations.100", 1),
                ("0.python.100", 2),
                ("0.operators.100", 2),
                ("0.calls.100", 1),
            ],
        ),
        ("0.thread.102", [("0.operators.102", 512)]),
        ("0.thread.101", [("0.operators.101", 1)]),
    ]
    tile = get_tile(small, ["0.steps", "0.stream.0.8", "0.calls.5"], 11, 0)
    assert [[item.name for item in items_of(tile, track)] for track in tile["tracks"]] == [
        ["Step 0"],
        ["é" * 200],
        [],
    ]
    assert small.get("timeline/event", track="0.steps", event=0)["fields"]["gpu_events"] == 302


def test_what_is_too_deep_to_draw_is_counted_and_found(small):
    assert small.get("timeline/tracks", process=0)["hidden_events"] == 3
    assert find(small, "deep_514")["depth"] is None
    assert small.get("timeline/totals", tracks="0.operators.102", start_ns=0, end_ns=10**9)["count"] == 515


def test_a_kernel_leads_to_its_launch_operators_and_python(small):
    details = find(small, MARKUP)
    assert (details["name"], details["start_ns"], details["end_ns"]) == (MARKUP, 20_000, 25_000)
    assert (details["fields"]["grid_x"], details["fields"]["device"]) == (4, 0)
    assert [link["name"] for link in details["chain"]] == [
        "cudaLaunchKernel",
        "aten::mm",
        "aten::linear",
        "region",
        "train.py(9): forward",
        "train.py(3): main",
        "ProfilerStep#1",
    ]
    assert (details["stack_source"], [tuple(frame.values()) for frame in details["stack"]]) == (
        "traced",
        [("forward", "train.py", 9), ("main", "train.py", 3)],
    )
    assert arrow_names(details) == [("cudaLaunchKernel", MARKUP), ("aten::mm", "cudaLaunchKernel")]
    assert small.get("timeline/event", track="0.gpu", event=details["event"]) == details


def test_an_operator_leads_to_its_kernels_and_its_backward(small):
    details = find(small, "aten::mm")
    assert json.loads(details["args"]) == {"Input Dims": [[2, 3]]}
    assert details["launched"] == {"count": 1, "total_ns": 5000}
    assert arrow_names(details) == [("aten::mm", "MmBackward0"), ("cudaLaunchKernel", MARKUP)]
    assert arrow_names(find(small, "MmBackward0")) == [("aten::mm", "MmBackward0")]


def test_an_empty_search_walks_one_row(small):
    options = {"text": "", "tracks": "0.operators.100"}
    found = [small.get("timeline/search", row=row, **options)["match"] for row in range(3)]
    assert [match and match["name"] for match in found] == ["aten::linear", "aten::mm", None]


def test_a_search_walks_the_steps_where_it_names_their_track(view):
    server = view(FULL_CAPTURE)
    starts = [step["start_ns"] for step in server.get("processes/0/report")["steps"]]
    found = server.get("timeline/search", text="Step", tracks="0.steps", track="0.steps", event=0)
    assert (found["match"]["name"], found["match"]["start_ns"]) == ("Step 1", starts[1])
    assert found["names"] == [{"name": "Step", "count": len(starts)}]
    assert server.get("timeline/search", text="Step", exact=1)["count"] == 0


def test_a_step_and_a_phase_count_the_launches_of_all_threads(view):
    server = view(FULL_CAPTURE)
    step = server.get("processes/0/report")["steps"][0]
    assert find(server, "training step")["launched"]["count"] == step["gpu_events"]
    backward = find(server, "backward", samples=0)
    assert backward["launched"]["total_ns"] == step["phases"]["backward"]["gpu_ns"]


def test_a_graph_launch_counts_all_its_kernels(small):
    details = find(small, "cudaGraphLaunch")
    assert details["launched"] == {"count": 300, "total_ns": 300_000}
    assert arrow_names(details) == [("cudaGraphLaunch", "node")] * 256


@pytest.mark.parametrize(
    ("route", "parameters", "status", "said"),
    [
        ("tracks", {}, 400, "process"),
        ("tracks", {"process": 1}, 400, "process"),
        ("tile", {"level": 44, "index": 0, "tracks": "0.gpu"}, 400, "level"),
        ("tile", {"level": 43, "index": 2, "tracks": "0.gpu"}, 400, "index"),
        ("tile", {"level": 0, "index": "1e3", "tracks": "0.gpu"}, 400, "index"),
        ("tile", {"level": 0, "index": 0}, 400, "tracks"),
        ("tile", {"level": 0, "index": 0, "tracks": ",".join(["0.gpu"] * 2049)}, 400, "more than 2048"),
        *(
            ("tile", {"level": 0, "index": 0, "tracks": track}, 400, "not a track")
            for track in (
                "0.gpu,",
                "1.gpu",
                "-1.gpu",
                "0",
                "0.cpu",
                "0.gpu.1",
                "0.stream.0",
                "0.calls.4294967296",
                "0.calls.",
            )
        ),
        ("event", {"track": "0.gpu"}, 400, "event"),
        ("event", {"track": "0.gpu", "event": 302}, 404, "no event 302"),
        ("event", {"track": "0.stream.0.8", "event": 0}, 404, "no event 0"),
        ("event", {"track": "0.waits.1", "event": 0}, 404, "no event 0"),
        ("search", {}, 400, "text"),
        ("search", {"text": "a", "direction": "up"}, 400, "direction"),
        ("search", {"text": "a", "event": 0}, 400, "track"),
        ("totals", {"tracks": "0.gpu", "start_ns": 5, "end_ns": 5}, 400, "end_ns"),
        ("totals", {"tracks": "0.gpu", "start_ns": 0, "end_ns": 2**63}, 400, "end_ns"),
    ],
)
def test_bad_parameters_are_refused_by_name(small, route, parameters, status, said):
    assert said in small.refusal(f"timeline/{route}", status, **parameters)


def check_process(server, profile, process=0):
    plain = Recomputed(server, profile, process)
    listed = listed_tracks(server, process)
    assert {track: len(events) for track, events in plain.tracks.items()} == {
        id: track["events"] for id, track in listed.items() if track["kind"] not in UNCOMPARED_KINDS
    }
    dice = random.Random(process)
    for level in (0, 9, 14, 21, 30):
        assert plain.check_tile(level, dice.choice(plain.events).start_ns)
    plain.check_totals(sorted(plain.tracks), plain.timeline["end_ns"] // 3, plain.timeline["end_ns"] + 1)
    return plain


def imported(folder, *inputs):
    run_gputap("import", *inputs, "-o", folder / "profile")
    return folder / "profile"


def test_odd_traces_equal_the_recomputation(view, tmp_path):
    profile = imported(tmp_path, *sorted(shared("odd-traces").glob("*.json")))
    server = view(profile)
    processes = server.get("timeline")["processes"]
    assert len(processes) == 13
    for process in processes:
        assert 0 <= process["start_ns"] < 2**53
        tracks = listed_tracks(server, process["process"])
        totals = server.get("timeline/totals", tracks=",".join(tracks), start_ns=0, end_ns=2**53)
        for row in totals["rows"][:3]:
            if row["kind"] != "steps":
                assert find(server, row["name"], process=process["process"])["name"] == row["name"]
        if process["process"] % 6 == 0:
            check_process(server, profile, process["process"])


def test_ranks_share_one_axis_and_one_search(view, tmp_path):
    profile = imported(tmp_path, *sorted(shared("traces/files").glob("param_dlrm_set_8of8_rank[01].json.gz")))
    server = view(profile)
    check_process(server, profile, 1)
    report = json.loads(run_gputap("report", "--json", profile))
    tile = get_tile(server, ["1.gpu", "0.gpu"], 36, 0)
    busy_ns = [sum(item.busy_ns for item in items_of(tile, track)) for track in tile["tracks"]]
    assert busy_ns[::-1] == [process["gpu_time"]["busy_ns"] for process in report["processes"]]
    start, walked = {}, []
    while not (found := server.get("timeline/search", text="nccl", tracks="0.gpu,1.gpu", **start))["wrapped"]:
        walked.append((found["match"]["start_ns"], found["match"]["track"][0]))
        start = {key: found["match"][key] for key in ("track", "event")}
    assert walked == sorted(walked) and {process for _, process in walked} == {"0", "1"}
    assert (
        len(walked)
        == found["count"]
        == select(profile, "SELECT count(*) AS n FROM kernels WHERE name ILIKE '%nccl%'")[0]["n"]
    )


@pytest.mark.parametrize("name", ["hta_critical_path_alexnet.json", "tracelens_sglang_decode.json.gz", None])
def test_chains_equal_gpu_chain(view, tmp_path, name):
    profile = imported(tmp_path, shared(f"traces/files/{name}")) if name else CAPTURE
    server = view(profile)
    origin_ns = int(server.get("timeline")["processes"][0]["origin_ns"])
    rows = select(profile, "FROM gpu_chain LIMIT 2000")
    for number in random.Random(3).sample(range(len(rows)), 6):
        row, details = rows[number], server.get("timeline/event", track="0.gpu", event=number)
        links = collections.defaultdict(list)
        for link in details["chain"]:
            links[link["track"].split(".")[1]].append(link)
        assert (details["name"], details["start_ns"] + origin_ns) == (row["name"], row["start_ns"])
        launches = [(link["name"], link["start_ns"] + origin_ns) for link in links["calls"]]
        assert launches == ([(row["call"], row["launch_start_ns"])] if row["call"] else [])
        operators = [link["name"] for link in links["operators"]] or [None]
        assert (operators[0], operators[-1]) == (row["operator"], row["outer_operator"])
        assert [link["name"] for link in links["annotations"]][:1] == [row["annotation"]] * bool(
            row["annotation"]
        )
        if row["function"]:
            assert details["stack_source"] != "nearby_sample"
            assert row["function"] in [frame["function"] for frame in details["stack"]]


def test_samples_unfold_into_frames_that_add_up_as_in_sql(view):
    server = view(CAPTURE)
    track = max(
        (t for t in listed_tracks(server).values() if t["kind"] == "python_samples"), key=lambda t: t["rows"]
    )
    expected = select(
        CAPTURE,
        f"""WITH RECURSIVE up AS (
            SELECT time_ns, weight_ns, stack_id FROM python_samples WHERE tid = {track["id"].split(".")[2]}
            UNION SELECT time_ns, weight_ns, parent_id FROM up JOIN python_frames USING (stack_id))
        SELECT function, count(*) AS count, sum(weight_ns) AS ns
        FROM (SELECT DISTINCT time_ns, weight_ns, function FROM up JOIN python_frames USING (stack_id))
        GROUP BY 1""",
    )
    totals = server.get("timeline/totals", tracks=track["id"], start_ns=-(2**53), end_ns=2**53)
    assert sorted((row["name"], row["count"], row["total_ns"]) for row in totals["rows"]) == sorted(
        tuple(row.values()) for row in expected
    )
    assert server.get("timeline/search", text="<module>", samples=0)["count"] == 0
    for row in expected[:5]:
        assert (
            server.get("timeline/search", text=row["function"], exact=1, tracks=track["id"])["count"]
            == row["count"]
        )
        assert find(server, row["function"], tracks=track["id"])["name"] == row["function"]
    tile = get_tile(server, [track["id"]], 22, (track["start_ns"] + track["end_ns"]) // 2)
    items = items_of(tile, tile["tracks"][0])
    assert 1 < items[-1].depth < track["rows"]
    assert [item.name for item in items if item.depth == 0] == ["<module>"]
    for item in items:
        assert item.depth == 0 or any(
            o.depth == item.depth - 1 and o.start_ns <= item.start_ns and item.end_ns <= o.end_ns
            for o in items
        )


@needs_root
def test_a_live_capture_has_its_system_calls_under_their_python(view, tmp_path):
    job = Child([sys.executable, "-c", JOB], tmp_path)
    try:
        job.wait_for_line("ready")
        sources = "--preset", "full", "--duration", "400ms"
        run_gputap("record", "-p", str(job.pid), *sources, "-o", tmp_path / "profile")
    finally:
        job.end()
    server = view(tmp_path / "profile")
    check_process(server, tmp_path / "profile")
    kinds = {track["kind"] for track in listed_tracks(server).values()}
    assert kinds >= {"python", "python_samples", "syscalls", "waits", "counter"}
    # The last may end with its source, before its system call does.
    last = find(server, "<string>(3): rest", direction="previous", from_ns=2**53)
    rest = find(server, "<string>(3): rest", direction="previous", from_ns=last["start_ns"] - 1)
    assert rest["start_ns"] < last["start_ns"]
    sleep = find(server, "clock_nanosleep", from_ns=rest["start_ns"])
    assert rest["name"] in [link["name"] for link in sleep["chain"]]
    assert "rest" in [frame["function"] for frame in sleep["stack"]]
