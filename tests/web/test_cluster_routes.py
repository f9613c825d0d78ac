"""The routes that show all processes, and those that show one's steps, against the report and SQL."""

import collections

import pytest

from serving import TRAINING
from slow_ranks import EXTRA_US, HOSTILE, SLOW_GEMM_US, SLOW_RANK, SLOW_STEP, STALL_US, STEPS, save_job
from support.paths import ROOT, shared
from support.traces import US, Trace

FULL = ROOT / "tests/fixtures/format-1-h100-full"
ON_GPU = "kernels", "operators", "annotations", "cuda_calls", "python_calls"
ALL_ROWS = 100_000


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    return save_job(tmp_path_factory.mktemp("job"), 4)


def steps_of(process):
    return process["steps"] or process["inferred_steps"]


def compare(server, step, **options):
    return server.get("processes/0/steps/compare", step=step, limit=ALL_ROWS, **options)


def by_name(comparison, kind, key, side="step"):
    sums = collections.Counter()
    for row in comparison["differences"][kind]["rows"]:
        sums[row["name"]] += row[side][key]
    return +sums


def test_processes_and_collectives_are_the_reports(view, job):
    server = view(job)
    report, info = server.get("report"), server.get("info")
    assert server.get("cluster/processes")["processes"] == [
        {"gpu_events": process["gpu_events"]["all"], "gpu_time": process["gpu_time"]}
        for process in report["processes"]
    ]
    for wait in report["collectives"]["longest_waits"]:
        wait["last_start_ns"] += int(info["processes"][wait["last_process"]]["shift_ns"])
    collectives = server.get("cluster/collectives")["collectives"]
    assert collectives == report["collectives"]
    assert collectives["straggler"]["rank"] == SLOW_RANK
    figures = [
        (row["count"], row["median_ns"], row["outliers"], row["excess_ns"], row["slowest"]["index"])
        for row in server.get("cluster/steps")["processes"]
    ]
    assert figures == 4 * [(STEPS, 1000 * US, 1, STALL_US * US, SLOW_STEP)]


def test_the_kernels_by_process_are_those_of_sql(view, gputap, job):
    kernels = view(job).get("cluster/kernels")["kernels"]
    cells = [
        {"name": kernel["name"], "process": process, "runs": count, "ns": kernel["times_ns"][process]}
        for kernel in sorted(kernels, key=lambda kernel: kernel["name"])
        for process, count in enumerate(kernel["counts"])
    ]
    sql = "SELECT name, process, count(*) runs, sum(duration_ns) ns FROM kernels GROUP BY ALL ORDER BY ALL"
    assert cells == gputap.query(job, sql)
    # Communication has more time in all, but no process has as much of it.
    assert (kernels[0]["name"], kernels[0]["times_ns"][SLOW_RANK]) == ("gemm", STEPS * SLOW_GEMM_US * US)


def test_a_kernel_that_one_process_runs_is_among_the_chosen(view, tmp_path):
    for rank in range(4):
        trace = Trace(distributedInfo={"rank": rank})
        for number in range(50 * (rank < 3)):
            trace.gpu(f"common{number}", 100 * number, 20)
        if rank == 1:
            trace.gpu("odd", 6000, 30)
        trace.operator("aten::add", 0, 10)
        trace.save(tmp_path / f"{rank}.json")
    server = view(*sorted(tmp_path.glob("?.json")))
    reply = server.get("cluster/kernels")
    assert (reply["kernel_count"], len(reply["kernels"]), reply["total_ns"]) == (51, 40, 3030 * US)
    assert (reply["kernels"][0]["name"], reply["kernels"][0]["counts"]) == ("odd", [0, 1, 0, 0])
    assert server.get("cluster/activity")["busy_ns"][3] is None
    assert server.get("cluster/collectives") == {"collectives": None}
    assert server.get("processes/3/steps")["columns"] == []
    assert "fewer than two steps" in server.refusal("processes/3/steps/compare", step=0)


def test_activity_adds_up_to_the_busy_time(view, job):
    for server in view(job), view(TRAINING):
        sums = [sum(row or []) for row in server.get("cluster/activity")["busy_ns"]]
        assert sums == [process["gpu_time"]["busy_ns"] for process in server.get("report")["processes"]]
    # The first gemm starts at 100 µs.
    window = view(job).get("cluster/activity", columns=2, to=150 * US, **{"from": 50 * US})
    assert window == {"from_ns": 50 * US, "column_ns": 50 * US, "busy_ns": 4 * [[0, 50 * US]]}


def test_the_columns_are_the_reports_steps(view, job):
    for server in view(job), view(TRAINING), view(FULL):
        steps = steps_of(server.get("processes/0/report"))
        shown = [column["step"] for column in server.get("processes/0/steps")["columns"]]
        assert len(shown) == len(steps) > 1
        assert shown == [{key: step[key] for key in shown[0]} for step in steps]


def test_a_column_of_several_steps_shows_the_slowest(view, job):
    columns = view(job).get("processes/0/steps", columns=2, **{"from": 1})["columns"]
    assert [(one["first"], one["count"], one["outliers"]) for one in columns] == [(1, 4, 0), (5, 3, 1)]
    assert (columns[1]["step"]["index"], columns[1]["total_ns"]) == (SLOW_STEP, (3000 + STALL_US) * US)
    (whole,) = view(FULL).get("processes/0/steps", columns=1)["columns"]
    losses = [step["loss"] for step in view(FULL).get("processes/0/report")["steps"] if step["loss"]]
    assert (whole["min_loss"], whole["max_loss"]) == (min(losses), max(losses))


def test_the_slow_step_differs_by_what_was_put_into_it(view, job):
    comparison = compare(view(job), SLOW_STEP)
    assert comparison["against"]["index"] == SLOW_STEP - 1
    top = {kind: table["rows"][0] for kind, table in comparison["differences"].items() if table["rows"]}
    kernel, load = top["kernels"], top["python_calls"]
    assert (kernel["name"], kernel["step"]["gpu_ns"], kernel["against"]["count"]) == (
        HOSTILE,
        EXTRA_US * US,
        0,
    )
    assert top["operators"]["name"] == "aten::extra"
    assert (load["name"], load["file"], load["line"]) == ("load", "data.py", 7)
    assert (load["step"]["self_ns"], load["against"]["self_ns"]) == ((20 + STALL_US) * US, 20 * US)
    # main began before the step, so it has time in it but no call.
    assert by_name(comparison, "python_calls", "count") == {"load": 1, "forward": 1}
    assert by_name(comparison, "python_calls", "total_ns")["main"] == comparison["step"]["duration_ns"]
    assert (
        comparison["differences"]["python_calls"]["sum"]["step"]["self_ns"]
        == comparison["step"]["duration_ns"]
    )
    assert by_name(comparison, "operators", "self_ns", "against") == {
        "aten::linear": 10 * US,
        "aten::mm": 10 * US,
    }


def test_gpu_work_belongs_to_the_step_that_launched_it(view, job):
    comparison = compare(view(job), 0, against=STEPS - 1)
    for side in "step", "against":
        assert by_name(comparison, "kernels", "count", side) == {
            "gemm": 1,
            "ncclDevKernel_AllReduce": 1,
            "update": 1,
        }


@pytest.mark.parametrize(
    "profile", [TRAINING, FULL, "traces/files/hta_nccl_metadata.json.gz"], ids=["inferred", "live", "marked"]
)
def test_the_sums_are_the_steps_own(view, profile):
    server = view(shared(profile) if isinstance(profile, str) else profile)
    steps = steps_of(server.get("processes/0/report"))
    assert any(step["gpu_events"] for step in steps)
    for step in steps:
        differences = server.get("processes/0/steps/compare", step=step["index"], limit=1)["differences"]
        sums = [differences[kind]["sum"]["step"] for kind in ON_GPU]
        assert {(one["gpu_events"], one["gpu_ns"]) for one in sums} == {
            (step["gpu_events"], sums[0]["gpu_ns"])
        }
        assert step["gpu_time"] is None or sums[0]["gpu_ns"] >= step["gpu_time"]["busy_ns"]


def test_a_live_steps_work_is_that_of_sql(view, gputap):
    server = view(FULL)
    report = server.get("processes/0/report")
    step = [step for step in report["steps"] if step["gpu_events"]][-1]
    start_ns = step["start_ns"] - int(server.get("info")["processes"][0]["shift_ns"])
    tids = [thread["tid"] for thread in report["python_threads"] if thread["counted"]]
    launched = "duration_ns, coalesce(launch_start_ns, start_ns) FROM gpu_chain"
    sources = {
        ("kernels", "gpu_ns"): f"name, {launched}",
        ("operators", "gpu_ns"): f"operator, {launched}",
        ("operators", "count"): "name, 1, start_ns FROM operators",
        ("cuda_calls", "count"): "name, 1, start_ns FROM calls",
        ("python_samples", "self_ns"): f"function, weight_ns, time_ns FROM samples WHERE tid IN {tids}",
    }
    union = " UNION ALL ".join(
        f"SELECT {at}, process, {source}" for at, source in enumerate(sources.values())
    )
    rows = gputap.query(
        FULL,
        f"SELECT source, name, sum(amount) n FROM ({union}) t(source, process, name, amount, ns) "
        f"WHERE process = 0 AND ns - {start_ns} BETWEEN 0 AND {step['duration_ns'] - 1} GROUP BY ALL",
    )
    comparison = compare(server, step["index"])
    for at, (kind, key) in enumerate(sources):
        expected = {row["name"]: row["n"] for row in rows if row["source"] == at}
        assert by_name(comparison, kind, key) == expected != {}


def test_steps_beyond_what_the_server_keeps_are_read_again(view, tmp_path):
    trace = Trace()
    for index in range(1000):
        trace.annotation(f"ProfilerStep#{index}", 100 * index, 100)
        trace.kernel(f"kernel{index}", 100 * index + 10, 5)
    server = view(trace.save(tmp_path / "long.json"))
    for step, against in (0, 1), (2, 999), (500, 0):
        comparison = compare(server, step, against=against)
        assert by_name(comparison, "kernels", "count") == {f"kernel{step}": 1}
        assert by_name(comparison, "kernels", "count", "against") == {f"kernel{against}": 1}


@pytest.mark.parametrize(
    ("route", "parameters", "blamed"),
    [
        ("processes/0/steps/compare", {}, "step"),
        ("processes/0/steps/compare", {"step": STEPS}, "step"),
        ("processes/0/steps/compare", {"step": 0, "against": -1}, "against"),
        ("processes/0/steps", {"from": 3, "to": 3}, "to"),
        ("processes/0/steps", {"columns": 0}, "columns"),
        ("cluster/activity", {"columns": 10**6}, "columns"),
        ("cluster/activity", {"from": "x"}, "from"),
    ],
)
def test_a_bad_parameter_is_named(view, job, route, parameters, blamed):
    assert blamed in view(job).refusal(route, **parameters).split()


def test_ranges_past_the_end_are_empty(view, job):
    assert view(job).get("processes/0/steps", **{"from": STEPS})["columns"] == []
    far = view(job).get("cluster/activity", columns=1, **{"from": 2**62})
    assert far["busy_ns"] == 4 * [[0]]
