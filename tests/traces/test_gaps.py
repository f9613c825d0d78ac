"""The cause of each GPU gap."""

import random

import pytest

from support.paths import shared
from support.traces import PID, US, Trace


def totals(causes):
    return {cause: times["total_ns"] // US for cause, times in causes.items() if times["count"]}


def busy_until_1000():
    trace = Trace()
    trace.kernel("first", 10, 990)
    return trace


@pytest.mark.parametrize(
    ("launched", "began", "cause"),
    [
        (1500, 1510, "host_late"),
        (1002, 1010, "host_late"),
        (500, 1029, "launch_latency"),
        (500, 1030, "queued"),
        (1010, 2000, "queued"),
    ],
)
def test_the_launchs_time_decides(analyse, launched, began, cause):
    trace = busy_until_1000()
    trace.kernel("second", began, 10, launched=launched)
    process = analyse(trace)
    assert totals(process["idle_by_cause"]) == {cause: began - 1000}
    assert process["gpu_gaps"][0]["cause"] == cause


def test_a_gap_before_work_without_a_launch_is_not_explained(analyse):
    trace = busy_until_1000()
    trace.gpu("second", 1005, 10)
    assert totals(analyse(trace)["idle_by_cause"]) == {"unknown": 5}


def test_work_from_before_the_first_call_was_launched_in_time(gputap, tmp_path):
    trace = Trace()
    trace.call("cudaEventQuery", 0, 1, args={"correlation": 50})
    trace.gpu("first", 10, 10, correlation=41)
    trace.gpu("second", 25, 10, correlation=42)
    report = gputap.report(trace.save(tmp_path / "trace.json"))
    assert totals(report.only["idle_by_cause"]) == {"launch_latency": 5}
    assert "2 kernels have no launch call in the trace: the launch came before" in report["warnings"][0]


def test_a_slow_launch_call_is_the_hosts_fault(analyse):
    trace = busy_until_1000()
    trace.gpu("node", 1400, 10, trace.call("cudaGraphLaunch", 900, 600))
    process = analyse(trace)
    assert totals(process["idle_by_cause"]) == {"host_late": 400}
    assert process["gpu_gaps"][0]["host"]["call"] == "cudaGraphLaunch"


@pytest.mark.parametrize(
    ("calls", "launched", "cause"),
    [
        ([("cudaDeviceSynchronize", 100, 905)], 1100, "sync"),
        ([("cudaMemcpyAsync", 100, 905), ("cudaStreamSynchronize", 1007, 2)], 1100, "sync"),
        ([("cudaDeviceSynchronize", 100, 905)], 9000, "host_late"),  # far later than the wait explains
        ([("cudaEventSynchronize", 100, 300)], 1100, "host_late"),  # over while the GPU still had work
        ([("cudaDeviceSynchronize", 100, 905, PID + 1)], 1100, "host_late"),  # another thread's
    ],
)
def test_a_wait_that_drained_the_gpu_is_named(analyse, calls, launched, cause):
    trace = busy_until_1000()
    for call in calls:
        trace.call(*call)
    trace.kernel("second", launched + 5, 10, launched=launched)
    assert list(totals(analyse(trace)["idle_by_cause"])) == [cause]


def test_waiting_on_another_stream(analyse):
    trace = Trace()
    trace.kernel("before", 10, 90)
    trace.kernel("ncclKernel_AllReduce", 50, 950, stream=20)
    trace.kernel("after", 1004, 10, launched=70)
    process = analyse(trace)
    assert totals(process["idle_by_cause"]) == {"stream_wait": 4}
    streams = [(row["stream"], totals(row["causes"])) for row in process["idle_by_stream"]]
    assert streams == [(7, {"stream_wait": 904})]


def test_the_late_hosts_time_is_split_by_what_it_did(analyse):
    trace = busy_until_1000()
    trace.annotation("load", 900, 700)
    trace.python("data.py(7): decode", 1100, 400)
    trace.operator("aten::to", 1700, 200)
    trace.operator("aten::copy_", 1710, 150)
    trace.kernel("second", 1810, 10, launched=1799)
    process = analyse(trace)
    late = [
        (
            row["annotation"],
            row["python"] and row["python"]["function"],
            row["operator"],
            row["idle_ns"] // US,
        )
        for row in process["idle_by_host_activity"]
    ]
    assert late[:2] == [("load", "decode", None, 400), ("load", None, None, 200)]
    assert set(late[2:]) == {(None, None, None, 100), (None, None, "aten::to", 100)}
    assert process["gpu_gaps"][0]["host"]["python"]["function"] == "decode"


def test_the_main_thread_stands_in_while_autograds_is_idle(analyse):
    trace = busy_until_1000()
    trace.operator("aten::loss", 950, 550)
    trace.operator("MmBackward0", 1500, 100, tid=PID + 1)
    trace.kernel("gradient", 1560, 10, launched=1549, tid=PID + 1)
    late = analyse(trace)["idle_by_host_activity"]
    assert [(row["operator"], row["idle_ns"] // US) for row in late] == [
        ("aten::loss", 500),
        ("MmBackward0", 50),
    ]


def test_the_python_thread_stands_in_for_a_runtimes_own(analyse):
    trace = busy_until_1000()
    trace.python("main.py(3): prepare", 900, 600, tid=PID + 1)
    trace.kernel("second", 1505, 10, launched=1500)
    assert analyse(trace)["gpu_gaps"][0]["host"]["python"]["function"] == "prepare"


def test_a_gap_of_many_host_events_is_explained_whole(analyse):
    trace = busy_until_1000()
    for number in range(3000):
        trace.operator(f"op{number % 3}", 1000 + 20 * number, 20)
    trace.kernel("second", 61010, 10, launched=60999)
    late = analyse(trace)["idle_by_host_activity"]
    assert {row["operator"]: row["idle_ns"] // US for row in late} == {f"op{n}": 20000 for n in range(3)}


def assert_causes_add_up(process):
    for row in process["idle_by_device"]:
        idle_ns = process["devices"][str(row["device"])]["idle_ns"]
        assert sum(times["total_ns"] for times in row["causes"].values()) == idle_ns
    causes = process["idle_by_cause"]
    assert sum(times["total_ns"] for times in causes.values()) == process["gpu_time"]["idle_ns"] > 0
    late_ns = sum(row["idle_ns"] for row in process["idle_by_host_activity"])
    assert 0 < late_ns <= causes["host_late"]["total_ns"] + causes["sync"]["total_ns"]


@pytest.mark.parametrize("seed", range(3))
def test_causes_add_up_to_the_idle_time(analyse, seed):
    rng = random.Random(seed)
    trace = Trace()
    for _ in range(400):
        start = rng.randrange(500, 30000)
        lane = {"stream": rng.choice((7, 8, 9)), "device": rng.choice((0, 1)), "tid": PID + rng.randrange(2)}
        trace.kernel("kernel", start, rng.randrange(90), launched=start - rng.randrange(-5, 400), **lane)
        trace.operator("op", start - rng.randrange(200), rng.randrange(100))
    assert_causes_add_up(analyse(trace))


@pytest.mark.parametrize("name", ["hta_nccl_metadata.json.gz", "tracelens_mi300_qwen.json.gz"])
def test_causes_add_up_in_real_traces(gputap, name):
    assert_causes_add_up(gputap.report(shared(f"traces/files/{name}")).only)


def test_without_a_finding_the_text_report_opens_with_the_cause(gputap, tmp_path):
    trace = busy_until_1000()
    trace.annotation("tidy", 1000, 5000)
    trace.kernel("second", 6005, 10, launched=6000)
    text = gputap.run("report", trace.save(tmp_path / "trace.json")).stdout
    headline = " ".join(text.split("\n\n")[0].split())
    assert "100% of the GPU's idle time, the host had not yet launched" in headline
    assert "the host was in tidy" in headline
