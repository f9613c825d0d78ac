"""The source `memory` on real interpreters, over the doubles. tests/hardware has it on the real allocator."""

import json
import signal
import sys
import time
from pathlib import Path

import pytest

import hooks
from gpu_jobs import DOUBLES, JOBS
from support import proc
from support.paths import dependency

MIB = 1 << 20
JOB = Path(__file__).with_name("memory_job.py")
LINES = {text.rpartition("# ")[2]: number for number, text in enumerate(JOB.read_text().splitlines(), 1)}
ONLY = ("--only", "memory")


@pytest.fixture
def memory_job(start_job, cuda):
    def start(python=sys.executable, **env):
        job = start_job(python, JOB, DOUBLES / "libc10_cuda.so", env=cuda().env | env)
        job.do = lambda expression: json.loads(job.ask(expression, "ok"))
        return job

    return start


def record(gputap, job, *expressions, sources=ONLY):
    recording = gputap.begin("-p", job.pid, *sources).wait_until_recording()
    for expression in expressions:
        job.do(expression)
    return recording.stop()


def assert_totals(report, job):
    memory, state = report.only["memory"], job.do("state()")
    assert (memory["allocated_bytes"], memory["reserved_bytes"]) == (state["allocated"], state["reserved"])
    assert (memory["unmatched"], report.only["sources"]["memory"]["dropped"]) == (0, 0)
    # Each report still reached PyTorch's own profiler.
    assert state["reported_bytes"] == state["allocated"] and state["collects"]


def assert_let_go(report, job):
    assert report.only["detach"]["state"] == "clean"
    job.wait_until(lambda: not proc.probe_leftovers(job.pid), "the probe had removed itself")
    assert job.finish() == 0 and job.stderr == ""


@pytest.mark.parametrize("minor", range(8, 15))
def test_a_leak_has_its_line_and_whole_stack(gputap, memory_job, minor):
    job = memory_job(dependency(f"python3.{minor}/bin/python"))
    report = record(gputap, job, "steps(12)")
    assert_totals(report, job)
    (finding,) = report["findings"]
    assert (finding["rule"], finding["evidence"][0]["value"]) == ("memory_leak", 2 * MIB)
    (heap,) = report.only["memory"]["devices"]
    stacks = {stack["bytes"]: stack["stack"] for stack in heap["peak"]["stacks"]}
    frames = {
        size: [(frame["function"], frame["line"]) for frame in stack or ()][:3]
        for size, stack in stacks.items()
    }
    assert frames[3 * MIB] == [
        ("tensor", LINES["tensor"]),
        ("größen", LINES["generator"]),
        ("step", LINES["activation"]),
    ]
    assert frames[24 * MIB][1] == ("step", LINES["leak"]) and frames[20 * MIB] == []
    assert stacks[3 * MIB][0]["file"] == str(JOB)
    assert_let_go(report, job)


def test_blocks_have_their_stream_and_frees_their_stack(gputap, memory_job):
    job = memory_job()
    report = record(gputap, job, "step()")
    assert gputap.query(report.folder, "SELECT DISTINCT stream FROM allocations") == [{"stream": 77}]
    frees = "SELECT line FROM memory_events JOIN native_stacks ON id = native_stack_id"
    frees += " WHERE action = 'free_completed'"
    assert gputap.query(report.folder, frees) == [{"line": LINES["free"]}]


def test_the_account_adds_up_to_the_drivers_total(gputap, memory_job, nvml):
    job = memory_job(PYTORCH_ALLOC_CONF="max_split_size_mb:64")
    recording = gputap.begin("-p", job.pid, "--preset", "full", env=nvml({job.pid: 500 * MIB}))
    recording.wait_until_recording()
    job.do("[step(), from_driver('cuMemAlloc_v2', 3).value]")
    report = recording.stop()
    parts = {name: part["bytes"] / MIB for name, part in report.only["memory"]["account"].items()}
    assert parts == {"live": 22, "cached": 33, "outside_pytorch": 4, "context_or_unknown": 441}
    assert report.only["memory"]["devices"][0]["allocator_options"] == "max_split_size_mb:64"
    assert report.only["sources"]["kernels"]["state"] == "on"
    # The source `cpu` writes to the same table of stacks.
    lines = "SELECT DISTINCT line FROM allocations WHERE space = 'allocator' AND start_ns IS NOT NULL"
    assert gputap.query(report.folder, lines) == [{"line": LINES["tensor"]}]
    assert_let_go(report, job)


def test_without_gpu_tracing_a_card_has_the_jobs_number(gputap, memory_job, nvml):
    job = memory_job()
    recording = gputap.begin("-p", job.pid, *ONLY, env=nvml({job.pid: 500 * MIB})).wait_until_recording()
    job.do("step()")
    (heap,) = recording.stop().only["memory"]["devices"]
    assert (heap["device"], heap["process_bytes"]) == (0, 500 * MIB)


def test_each_kind_of_driver_allocation_is_a_block(gputap, memory_job):
    job = memory_job()
    report = record(gputap, job, "driver_calls()")
    blocks = gputap.query(
        report.folder,
        f"SELECT space, (bytes / {MIB})::INT AS mib, function, end_ns IS NOT NULL AS freed FROM allocations"
        " WHERE space != 'allocator' ORDER BY mib",
    )
    assert [tuple(block.values()) for block in blocks] == [
        ("driver", 3, "from_driver", True),
        ("driver", 5, "from_driver", True),
        ("pinned", 7, "from_driver", False),
        ("driver", 10, "driver_calls", True),
        ("driver", 12, "driver_calls", False),  # released, but still mapped
        ("driver", 14, None, True),
    ]
    (heap,) = [heap for heap in report.only["memory"]["devices"] if heap["space"] == "driver"]
    (refused,) = heap["failures"]
    assert refused["request_bytes"] == 1 << 40
    assert "libffi" in " ".join(frame["file"] for frame in refused["stack"])
    assert "refused a request for 1.00 TiB at from_driver" in " ".join(
        gputap.run("report", report.folder).stdout.split()
    )


def test_a_retry_is_told_from_empty_cache_and_each_failure_is_kept(gputap, memory_job):
    job = memory_job()
    report = record(gputap, job, "give_back_and_take()", "run_out()")
    assert_totals(report, job)
    failures = report.only["memory"]["devices"][0]["failures"]
    assert [(f["kind"], f["request_bytes"] // MIB, f["stack"][1]["line"]) for f in failures] == [
        ("retry", 6, LINES["retry"]),
        ("oom", 64, LINES["oom"]),
        ("oom", 64, LINES["oom"]),
    ]
    assert failures[1]["live_bytes"] == 32 * MIB and failures[1]["device_free_bytes"] > 0


def test_a_job_that_is_killed_leaves_its_failed_request(gputap, memory_job):
    job = memory_job()
    recording = gputap.begin("-p", job.pid, *ONLY).wait_until_recording()
    job.send("[run_out(), os.kill(os.getpid(), 9)]")
    memory = recording.report().only["memory"]
    assert (memory["ooms"], memory["allocated_bytes"]) == (2, 26 * MIB)


def test_a_listing_that_races_with_a_thread_is_exact(gputap, memory_job):
    job = memory_job()
    job.do("churn()")
    for _ in range(3):
        report = record(gputap, job, "[quiet.acquire(), time.sleep(0.05)]")
        assert_totals(report, job)
        assert report.only["memory"]["peak_reserved_bytes"] == 26 * MIB
        job.do("quiet.release()")
    recording = gputap.begin("-p", job.pid, *ONLY).wait_until_recording()
    assert job.finish() == 0 and job.stderr == ""
    recording.report()


@pytest.mark.parametrize(
    ("change", "why"),
    [("has_history=True", "its own allocator history"), ("claimed_blocks=50001", "hold the job up")],
)
def test_without_a_listing_the_totals_still_hold(gputap, memory_job, change, why):
    job = memory_job()
    job.do(f"globals().update({change})")
    report = record(gputap, job, "steps(3)")
    assert_totals(report, job)
    assert job.do("snapshots") == [] and why in report.only["sources"]["memory"]["reason"]
    assert report.only["memory"]["segments"] is None


def test_a_listing_that_too_many_changes_overtake_is_not_used(gputap, memory_job):
    job = memory_job()
    job.do("globals().update(segments_during_listing=4200)")
    report = record(gputap, job, "steps(3)")
    assert_totals(report, job)
    assert report.only["memory"]["segments"] is None


def test_a_forked_child_records_nothing(gputap, memory_job):
    job = memory_job()
    recording = gputap.begin("-p", job.pid, *ONLY).wait_until_recording()
    assert job.do("in_child()") == 0
    report = recording.stop()
    assert report.by_pid[job.pid]["memory"]["allocated_bytes"] == 20 * MIB


def test_a_capture_by_steps_lists_what_the_skipped_ones_left(gputap, memory_job):
    job = memory_job()
    by_steps = ("--steps", 5, "--skip", 4, "--step-at", "__main__:step")
    recording = gputap.begin("-p", job.pid, "--only", "memory,steps", *by_steps, duration=None)
    job.send("steps(1000)")
    report = recording.report()
    memory = report.only["memory"]
    assert (memory["trace_actions"]["alloc"], memory["unmatched"]) == (10, 0)
    assert memory["allocated_bytes"] - memory["baseline_bytes"] == 10 * MIB
    assert memory["reserved_bytes"] == memory["allocated_bytes"] + 33 * MIB
    older = "SELECT count(*) AS blocks FROM allocations WHERE start_ns IS NULL AND function = 'tensor'"
    assert gputap.query(report.folder, older)[0]["blocks"] >= 4


def test_a_native_program_has_native_stacks(gputap, gpu_job):
    job = gpu_job(runtime="static")
    recording = gputap.begin("-p", job.pid, "--with", "memory").wait_until_recording()
    job.do(f"move-memory={MIB}")
    report = recording.stop()
    blocks = gputap.query(report.folder, "SELECT DISTINCT space, function, bytes FROM allocations")
    assert blocks == [{"space": "driver", "function": "move_memory", "bytes": 2 * MIB}]
    job.assert_as_before()


def test_a_process_without_a_gpu_says_so(gputap, start_job):
    job = start_job("sh", "-c", "echo ready; exec cat")
    source = gputap.record("-p", job.pid, "--with", "memory").only["sources"]["memory"]
    assert (source["state"], source["reason"]) == ("unavailable", "the process uses no GPU")


@pytest.mark.parametrize(("taking_steps", "rules"), [(6, []), (40, ["memory_leak"])])
def test_the_driver_leaks_only_if_it_goes_on(gputap, memory_job, taking_steps, rules):
    job = memory_job()
    step = f"(c10.release(tensor(1)), i < {taking_steps} and from_driver('cuMemAlloc_v2', 3).value)"
    report = record(gputap, job, f"[{step} for i in range(40)]")
    assert [finding["rule"] for finding in report["findings"]] == rules


def test_the_drivers_rounding_is_told(gputap, memory_job):
    report = record(gputap, memory_job(), "from_driver('cuMemAlloc_v2', 3).value")
    text = " ".join(gputap.run("report", report.folder).stdout.split())
    assert (
        "outside PyTorch 4.00 MiB" in text
        and "3.00 MiB at the end, which the driver rounds up to 4.00" in text
    )


def test_a_session_full_of_garbage_still_gives_a_profile(gputap, memory_job):
    job = memory_job()
    recording = gputap.begin("-p", job.pid, *ONLY).wait_until_recording()
    job.do("[steps(2), scribble(23000, absurd=17000)]")
    report = recording.stop()
    assert report.only["sources"]["memory"]["events"] > 1000
    assert gputap.query(report.folder, "SELECT count(*) AS blocks FROM allocations")[0]["blocks"] > 100
    assert_let_go(report, job)


def test_a_library_that_sets_itself_up_does_not_leak(gputap, memory_job):
    job = memory_job()
    recording = gputap.begin("-p", job.pid, *ONLY).wait_until_recording()
    began = time.monotonic()
    job.do("[from_driver('cuMemAlloc_v2', 2).value for _ in range(40)]")
    time.sleep(4 * (time.monotonic() - began))
    report = recording.stop()
    assert (
        report["findings"] == [] and report.only["memory"]["account"]["outside_pytorch"]["bytes"] == 80 * MIB
    )
    assert "tensors took at most 20.0 MiB" in gputap.run("report", report.folder).stdout


@pytest.mark.parametrize("holds_gil_ms", [0, 1300])
def test_a_job_that_imports_pytorch_during_the_capture_is_known_whole(gputap, memory_job, holds_gil_ms):
    job = memory_job(IMPORT_HOLDS_GIL_MS=str(holds_gil_ms))
    recording = gputap.begin("-p", job.pid, "--only", "memory,python").wait_until_recording()
    job.ask("", "importing")
    for library in ("/libc10_cuda.so", "/libcuda.so"):
        job.wait_until(lambda name=library: hooks.hooked_slots(job.pid, name), f"{library} was hooked")
    job.ask("", "ready")
    job.wait_until(lambda: job.do("atexit._ncallbacks()"), "the probe had had the GIL")
    job.do("steps(3)")
    report = recording.stop()
    assert_totals(report, job)
    assert report.only["memory"]["segments"] and report.only["sources"]["memory"]["reason"] == ""


def test_a_child_does_not_inherit_the_unwinders_lock(gputap, memory_job):
    job = memory_job()
    recording = gputap.begin("-p", job.pid, *ONLY).wait_until_recording()
    assert job.do("fork_beside_unwinding()") == 0
    recording.child.signal(signal.SIGKILL)
    job.wait_until(lambda: not proc.probe_leftovers(job.pid), "the probe had removed itself")


def test_the_smallest_thread_that_python_allows_has_room(gputap, memory_job):
    job = memory_job()
    report = record(gputap, job, "on_smallest_stack()")
    assert_totals(report, job)
    assert_let_go(report, job)


def test_segments_that_were_not_seen_leave_reserved_bytes_true(gputap, memory_job):
    job = memory_job()
    unseen = f"setattr(counter('reserved'), 'value', counter('reserved').value + {64 * MIB})"
    report = record(gputap, job, "steps(2)", unseen, "steps(4)")
    assert_totals(report, job)
    assert report.only["memory"]["segments"] is None


def test_dropped_frees_are_no_leak_and_no_account(gputap, memory_job):
    job = memory_job()
    recording = gputap.begin("-p", job.pid, *ONLY).wait_until_recording()
    job.do("steps(12)")
    recording.child.signal(signal.SIGSTOP)
    job.do("[overflow_ring(), [c10.release(block) for block in kept]]")
    recording.child.signal(signal.SIGCONT)
    report = recording.stop()
    assert report.only["sources"]["memory"]["dropped"] > 0 and report["findings"] == []
    live = report.only["memory"]["account"]["live"]
    assert live["bytes"] is None and "dropped" in live["reason"]
    assert "memory events were dropped" in " ".join(gputap.run("report", report.folder).stdout.split())


def test_the_driver_is_watched_on_after_gpu_tracing_has_handed_over(gputap, gpu_job):
    job = gpu_job(f"init load-profiler={JOBS}/profiler-now.so")
    recording = gputap.begin("-p", job.pid, "--with", "memory").wait_until_recording()
    job.do(f"move-memory={MIB} start-profiler move-memory={MIB}")
    report = recording.stop()
    assert "handed CUPTI over" in report.only["sources"]["kernels"]["reason"]
    blocks = "SELECT count(end_ns) AS freed FROM allocations WHERE space = 'driver'"
    assert gputap.query(report.folder, blocks) == [{"freed": 2}]
    assert not hooks.hooked_slots(job.pid, "/libcuda.so")
    job.do("stop-profiler")
    job.assert_as_before()
