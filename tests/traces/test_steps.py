"""Steps that the program marked."""

import json
import random
from collections import Counter

import pytest

from support.paths import shared
from support.traces import ORIGIN_US, PID, US, Trace, at_ns

COMM = "ncclDevKernel_AllReduce"
TIMES = ("span", "busy", "idle", "compute", "comm", "memory", "exposed_comm", "exposed_memory", "overlap")


def mark(trace, number, start, duration, **options):
    trace.annotation(f"ProfilerStep#{number}", start, duration, **options)


def times(step):
    """Those that are not 0, in µs."""
    return {key: step["gpu_time"][f"{key}_ns"] // US for key in TIMES if step["gpu_time"][f"{key}_ns"]}


def text_of(gputap, path):
    return " ".join(gputap.run("report", path).stdout.split())


def loop(durations, kernel=50):
    """Each step ends with one kernel."""
    trace, now = Trace(), 0
    for number, duration in enumerate(durations):
        mark(trace, number + 10, now, duration)
        now += duration
        trace.kernel("work", now - kernel, kernel)
    return trace


@pytest.fixture
def steps_of(gputap, tmp_path):
    return lambda trace: gputap.report(trace.save(tmp_path / "trace.json")).only["steps"]


def test_work_counts_for_the_step_that_launched_it_however_late_it_runs(steps_of):
    trace = Trace()
    mark(trace, 7, 0, 100)
    mark(trace, 8, 100, 50)
    trace.kernel("a", 20, 200, launched=10)
    trace.kernel(COMM, 200, 60, launched=20, stream=9)
    trace.kernel("a", 240, 100, launched=110)
    trace.kernel("Memcpy DtoH", 350, 5, launched=120, category="gpu_memcpy")
    first, second = steps_of(trace)
    assert {key: first[key] for key in first if key != "gpu_time"} == {
        "index": 0,
        "name": "ProfilerStep#7",
        "number": 7,
        "start_ns": at_ns(0),
        "duration_ns": 100 * US,
        "loss": None,
        "loss_not_finite": None,
        "kind": None,
        "batch_size": None,
        "phases": {},
        "flops": None,
        "flops_per_second": None,
        "peak_share": None,
        "outlier": False,
        "partial": False,
        "gpu_events": 2,
    }
    assert times(first) == {
        "span": 220,
        "busy": 220,
        "compute": 200,
        "comm": 60,
        "exposed_comm": 20,
        "overlap": 40,
    }
    assert times(second) == {
        "span": 115,
        "busy": 105,
        "idle": 10,
        "compute": 100,
        "memory": 5,
        "exposed_memory": 5,
    }


def test_a_gap_is_split_at_the_marks_and_what_lies_outside_them_is_no_steps(steps_of):
    trace = Trace()
    mark(trace, 1, 0, 100)
    mark(trace, 2, 1000, 100)
    trace.kernel("a", 10, 60)
    trace.gpu("unlaunched", 1040, 10)
    trace.kernel("after", 2000, 500)
    assert [times(step) for step in steps_of(trace)] == [
        {"span": 90, "busy": 60, "compute": 60, "idle": 30},
        {"span": 100, "busy": 10, "compute": 10, "idle": 90},
    ]


def test_work_that_was_launched_before_the_trace_began_is_no_steps(steps_of):
    trace = Trace()
    mark(trace, 1, 0, 100)
    trace.span("cuda_runtime", "cudaLaunchKernel", 5, 1, args={"correlation": 50})
    trace.gpu("queued", 10, 30, correlation=49)
    trace.gpu("own", 40, 7, correlation=50)
    trace.gpu("call lost", 47, 3, correlation=51)
    assert [(step["gpu_events"], times(step)["compute"]) for step in steps_of(trace)] == [(2, 10)]


def test_the_longest_steps_that_a_file_can_hold_are_judged(gputap, tmp_path):
    longest, trace = 30 * 86400 * 10**6, Trace()
    for number, duration in enumerate([0, 0, longest // 2, longest, longest, longest // 2]):
        mark(trace, "9" * 30 + str(number), number, duration)
        trace.kernel("a", number + 2, duration, device=number)
    path = trace.save(tmp_path / "trace.json")
    assert [(s["number"], s["outlier"]) for s in gputap.report(path).only["steps"]] == [(None, False)] * 6
    assert "Steps 6," in text_of(gputap, path)


def test_the_mark_that_began_last_takes_a_launch(steps_of):
    trace = Trace()
    mark(trace, 1, 0, 1000)
    mark(trace, 2, 100, 200)
    mark(trace, 3, 250, 250, tid=5)
    for launched, duration in [(50, 1), (150, 2), (270, 4), (400, 8), (600, 16)]:
        trace.kernel("a", launched + 2, duration)
    assert [times(step)["compute"] for step in steps_of(trace)] == [17, 2, 12]


def test_one_name_is_one_step_and_its_copy_on_the_gpu_is_none(steps_of):
    trace = Trace()
    mark(trace, 1, 0, 100)
    mark(trace, 1, 50, 100, tid=5)
    mark(trace, 2, 200, 100)
    mark(trace, 1, 1000, 100)
    trace.span("gpu_user_annotation", "ProfilerStep#3", 210, 50, tid=7, pid=0)
    trace.kernel("a", 1010, 5)
    assert [(s["number"], s["duration_ns"] // US, s["gpu_events"]) for s in steps_of(trace)] == [
        (1, 250, 1),
        (2, 100, 0),
    ]


@pytest.mark.parametrize("seed", range(5))
def test_each_microsecond_of_each_device_goes_to_one_step(gputap, tmp_path, seed):
    chance, trace, work = random.Random(seed), Trace(), []
    for step in range(8):
        mark(trace, step, 100 * step, 100)
    for start in chance.sample(range(2, 1500), 120):
        launched, device = chance.randrange(min(start, 800)), chance.randrange(2)
        lane, duration = chance.choice(["compute", "comm", "memory"]), chance.choice([0, 3, 20, 90])
        category = "gpu_memcpy" if lane == "memory" else "kernel"
        name = COMM if lane == "comm" else "a"
        trace.kernel(name, start, duration, launched=launched, device=device, category=category)
        work.append((start, start + duration, device, lane, launched // 100))
    expected = [Counter() for _ in range(8)]
    for device in range(2):
        for now in range(1600):
            running = {
                w[3]: w[4] for w in sorted(work, reverse=True) if w[2] == device and w[0] <= now < w[1]
            }
            for place, lane in enumerate(lane for lane in ("compute", "comm", "memory") if lane in running):
                expected[running[lane]][lane] += 1
                expected[running[lane]][f"exposed_{lane}"] += not place

    process = gputap.report(trace.save(tmp_path / "trace.json")).only
    for step, wanted in zip(process["steps"], expected, strict=True):
        for key in ("compute", "comm", "memory", "exposed_comm", "exposed_memory"):
            assert step["gpu_time"][f"{key}_ns"] == wanted[key] * US
    for key, whole in process["gpu_time"].items():
        parts = sum(step["gpu_time"][key] for step in process["steps"])
        assert parts <= whole if key in ("span_ns", "idle_ns") else parts == whole, key


@pytest.mark.parametrize(
    ("durations", "outliers"),
    [
        ([1000, 1000, 1201, 1000, 1000], [2]),
        ([1000, 1000, 1200, 1000, 1000], []),
        ([1000, 1000, 9000, 1000], []),
        ([1000, 1000, 100, 1000, 1000, 1000], []),
        ([800, 900, 1000, 1000, 1100, 1500, 1550, 950], [6]),
        ([1000, 5000, 1000, 5000, 1000, 5000, 1000], [1, 3, 5]),
    ],
)
def test_an_outlier_is_long_by_both_the_spread_and_the_median(steps_of, durations, outliers):
    assert [step["index"] for step in steps_of(loop(durations)) if step["outlier"]] == outliers


def test_a_last_step_that_the_profiler_ended_is_left_out_of_the_median(gputap, tmp_path):
    trace = loop([1000])
    mark(trace, 11, 1000, 20)
    path = trace.save(tmp_path / "trace.json")
    assert [step["partial"] for step in gputap.report(path).only["steps"]] == [False, True]
    assert "The one whole step took 1.00 ms." in text_of(gputap, path)


def test_the_text_says_what_grew_in_a_slow_step(gputap, tmp_path):
    text = text_of(gputap, loop([1000] * 9 + [3000, 1000, 4000]).save(tmp_path / "trace.json"))
    assert (
        "12 steps, the median took 1.00 ms; 2 were slow, and step #21 took 4.00 ms, with 3.00 ms more" in text
    )
    assert "Step #19 had 2.00 ms more GPU idle time." in text


def test_the_table_has_what_the_report_has(gputap, tmp_path):
    path = loop([1000, 1000, 3000, 1000, 1000]).save(tmp_path / "trace.json")
    rows = json.loads(gputap.run("query", "--format", "json", path, "FROM steps ORDER BY index").stdout)
    for row, step in zip(rows, gputap.report(path).only["steps"], strict=True):
        wanted = {"process": 0, "inferred": False, **step.pop("gpu_time"), **step}
        assert {key: value for key, value in row.items() if value is not None} == {
            key: value for key, value in wanted.items() if value not in (None, {})
        }


@pytest.mark.parametrize(
    "name",
    [
        "hta_amd_mi250.json",
        "hta_cpu_only.json",
        "hta_set_2of128_rank0.json.gz",
        "tracelens_h100_qwen.json.gz",
    ],
)
def test_a_real_trace_has_its_steps_and_they_hold_no_more_than_the_whole(gputap, name):
    process = gputap.report(shared(f"traces/files/{name}")).only
    assert len(process["steps"]) == json.loads(shared(f"traces/expected/{name}.json").read_text())["steps"]
    assert not process["inferred_steps"]
    for key, whole in process["gpu_time"].items():
        assert 0.5 * whole <= sum(step["gpu_time"][key] for step in process["steps"]) <= whole, key


def phase(trace, name, start, end):
    for letter, time_us in (("b", start), ("e", end)):
        event = {"ph": letter, "cat": "step_phase", "name": name, "id": 1, "pid": PID, "tid": PID}
        trace.events.append({**event, "ts": ORIGIN_US + time_us})


def test_a_phase_has_the_gpu_work_that_any_thread_launched_during_it(gputap, tmp_path):
    trace = Trace()
    for number in range(6):
        start = 1000 * number
        mark(trace, number, start, 1000 if number < 5 else 1600)
        phase(trace, "forward", start + 10, start + 20)
        phase(trace, "backward", start + 20, start + 40)
        phase(trace, "forward", start + 50, start + 60)
        trace.kernel("a", start + 100, 30, launched=start + 15)
        trace.kernel("b", start + 130, 70, launched=start + 30, tid=PID + 1)
        trace.kernel("c", start + 200, 5, launched=start + 45)
        trace.kernel("a", start + 205, 30, launched=start + 55)
    phase(trace, "data_loading", 5900, 6500)
    path = trace.save(tmp_path / "trace.json")
    assert gputap.report(path).only["steps"][0]["phases"] == {
        "forward": {"host_ns": 20 * US, "gpu_ns": 60 * US},
        "backward": {"host_ns": 20 * US, "gpu_ns": 70 * US},
    }
    rows = gputap.query(
        path, "SELECT data_loading_ns, data_loading_gpu_ns FROM steps WHERE index >= 4 ORDER BY index"
    )
    assert [tuple(row.values()) for row in rows] == [(None, None), (600 * US, 0)]
    assert "Step #5 had 600 µs more in data loading" in text_of(gputap, path)
