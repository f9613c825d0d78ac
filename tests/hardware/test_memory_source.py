"""The source `memory` on a real GPU. With GPUTAP_KEEP=FOLDER, the sample jobs' profiles are copied there."""

import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from support.paths import ROOT, tool
from test_frameworks import require

MIB = 1 << 20
JOBS = ROOT / "examples/memory/jobs.py"
SCENES = Path(__file__).with_name("memory_scenes.py")
GROWTH = """SELECT coalesce(sum(CASE WHEN action IN ('segment_alloc', 'segment_map') THEN bytes
    WHEN action IN ('segment_free', 'segment_unmap') THEN -bytes END), 0)::BIGINT + (
    SELECT coalesce(sum(CASE action WHEN 'alloc' THEN bytes WHEN 'free_completed' THEN -bytes END), 0)::BIGINT
    FROM memory_events WHERE space = 'driver' AND time_ns > {0}) AS bytes,
    count(*) FILTER (action = 'alloc' AND space = 'allocator') AS allocations,
    count(*) FILTER (action IN ('retry', 'oom')) AS retries FROM memory_events WHERE time_ns > {0}"""


def driver_bytes(job):
    query = ["nvidia-smi", "--query-compute-apps=pid,used_memory", "--format=csv,noheader,nounits"]
    users = dict(line.split(", ") for line in subprocess.check_output(query, text=True).splitlines())
    return int(users[str(job.pid)]) * MIB


def keep(gputap, report, name):
    print(gputap.run("report", report.folder).stdout)
    if "GPUTAP_KEEP" in os.environ:
        shutil.copytree(report.folder, Path(os.environ["GPUTAP_KEEP"]) / name, dirs_exist_ok=True)


def record_steps(gputap, job, name):
    """Attaches while the job runs. Checks the growth over its last 40 steps, and the account after them."""
    job.send(25)
    recording = gputap.begin("-p", job.pid, "--with", "memory").wait_until_recording()
    before = json.loads(job.wait_for_line("ok"))
    before["driver"], before["time_ns"] = driver_bytes(job), time.monotonic_ns()
    after = json.loads(job.ask(40, "ok"))
    after["driver"] = driver_bytes(job)
    report = recording.stop()
    keep(gputap, report, name)
    memory, (growth,) = report.only["memory"], gputap.query(report.folder, GROWTH.format(before["time_ns"]))
    print(before, after, growth, driver_bytes(job))
    assert abs(growth["bytes"] - (after["driver"] - before["driver"])) <= 2 * MIB
    assert report.only["sources"]["memory"]["dropped"] == 0
    assert [heap["unmatched"] for heap in memory["devices"]] == [0]
    if "allocated" in after:
        assert (memory["allocated_bytes"], memory["reserved_bytes"]) == (
            after["allocated"],
            after["reserved"],
        )
        assert growth["allocations"] == after["allocations"] - before["allocations"]
        assert growth["retries"] == after["retries"] - before["retries"]
    assert sum(part["bytes"] or 0 for part in memory["account"].values()) == driver_bytes(job)
    assert report.only["detach"]["state"] == "clean"
    assert job.finish() == 0
    rules = ("memory_leak", "cache_growth", "fragmentation")
    return [finding for finding in report["findings"] if finding["rule"] in rules]


def line_of(rule):
    return next(n for n, line in enumerate(JOBS.read_text().splitlines(), 1) if line.endswith(f"# {rule}"))


@pytest.mark.parametrize(
    ("arguments", "rule"),
    [
        (["healthy"], None),
        (["leak"], "memory_leak"),
        (["fragments", 2000], "fragmentation"),
        pytest.param(["server"], "cache_growth", id="whole_card"),
    ],
)
def test_each_fault_gets_its_finding_and_line(gputap, start_job, arguments, rule):
    require("torch")
    findings = record_steps(gputap, start_job("python3", JOBS, *arguments), arguments[0])
    expected = [(rule, str(JOBS), line_of(rule))] if rule else []
    assert [(f["rule"], f["source"]["file"], f["source"]["line"]) for f in findings] == expected


def test_a_cuda_program_that_leaks_gets_its_function(gputap, start_job, tmp_path):
    program = Path(os.environ.get("GPUTAP_KEEP", tmp_path)) / "leak-program"
    subprocess.run([tool("nvcc"), "-arch=native", JOBS.with_name("leak.cu"), "-o", program], check=True)
    findings = record_steps(gputap, start_job(program), "native")
    assert [(f["rule"], f["source"]["function"]) for f in findings] == [("memory_leak", "score_frame()")]


def test_a_job_that_dies_leaves_its_failed_request_and_what_was_live(gputap, start_job):
    require("torch")
    job = start_job("python3", JOBS, "leak", 700)
    recording = gputap.begin("-p", job.pid, "--with", "memory").wait_until_recording()
    job.send(3000)
    report = recording.report()
    keep(gputap, report, "death")
    assert job.wait() == 1 and "OutOfMemoryError" in job.stderr
    (failure,) = [f for f in report.only["memory"]["devices"][0]["failures"] if f["kind"] == "oom"]
    assert failure["request_bytes"] >= 3 * MIB and failure["device_free_bytes"] > 0
    assert line_of("memory_leak") in [line["source"] and line["source"]["line"] for line in failure["lines"]]
    assert report.only["memory"]["account"]["context_or_unknown"]["bytes"] is None
    assert "memory_leak" in [finding["rule"] for finding in report["findings"]]


@pytest.fixture
def scenes(start_job):
    def start(**env):
        require("torch")
        require("cuda")
        job = start_job("python3", SCENES, env=env)
        job.play = lambda name: json.loads(job.ask(name, "ok"))
        return job

    return start


def record_scenes(gputap, job, *names, sources=("--only", "memory")):
    recording = gputap.begin("-p", job.pid, *sources).wait_until_recording()
    answers = [job.play(name) for name in names]
    report = recording.stop()
    print(gputap.run("report", report.folder).stdout)
    return report, answers


def assert_totals(report, stats):
    memory = report.only["memory"]
    assert (memory["allocated_bytes"], memory["reserved_bytes"]) == (stats["allocated"], stats["reserved"])
    assert memory["unmatched"] == 0


@pytest.mark.parametrize("sources", [("--only", "memory"), ("--preset", "full")])
def test_each_kind_of_driver_allocation_has_its_bytes_and_stacks(gputap, scenes, sources):
    job = scenes(NCCL_SOCKET_IFNAME="lo", XLA_PYTHON_CLIENT_PREALLOCATE="false")
    names = ("runtime_calls", "handles", "cupy_array", "jax_array", "nccl")
    report, _ = record_scenes(gputap, job, *names, sources=sources)
    blocks = gputap.query(
        report.folder,
        "SELECT function, space, bytes, end_ns IS NOT NULL AS freed FROM allocations"
        " WHERE space != 'allocator' ORDER BY start_ns NULLS FIRST, bytes",
    )
    print(*blocks, sep="\n")

    def made_in(function):
        return [(b["space"], b["bytes"] / MIB, b["freed"]) for b in blocks if b["function"] == function]

    assert made_in(None)[:2] == [("driver", 14, True), ("pinned", 18, True)]
    assert made_in("runtime_calls") == [
        ("driver", 3, True),
        ("driver", 5, True),
        ("pinned", 7, True),
        ("driver", 9, True),
        ("pinned", 32, False),
    ]
    assert made_in("handles") == [("driver", 12, True), ("driver", 16, False)]
    assert ("driver", 22, False) in made_in("cupy_array")
    files = [
        row["file"] for row in gputap.query(report.folder, "SELECT DISTINCT file FROM allocation_frames")
    ]
    for library in ("libnccl", "xla_cuda_plugin", "cupy"):
        assert any(library in (file or "") for file in files), files
    (heap,) = [heap for heap in report.only["memory"]["devices"] if heap["space"] == "driver"]
    assert heap["failures"][0]["request_bytes"] == 1 << 40
    assert job.finish() == 0


@pytest.mark.parametrize("options", ["", "expandable_segments:True"])
def test_totals_hold_with_streams_graphs_and_a_thread_that_never_rests(gputap, scenes, options):
    job = scenes(PYTORCH_ALLOC_CONF=options)
    report, (stream, stats) = record_scenes(gputap, job, "streams_and_graphs", "stats")
    assert_totals(report, stats)
    assert report.only["memory"]["devices"][0]["expandable_segments"] == bool(options)
    assert gputap.query(report.folder, f"SELECT stream FROM allocations WHERE bytes = {26 * MIB}") == [
        {"stream": stream}
    ]
    job.play("churn")
    for _ in range(3):
        gputap.record("-p", job.pid, "--only", "memory")
    report, (_, stats) = record_scenes(gputap, job, "hold", "stats")
    assert_totals(report, stats)
    assert job.finish() == 0


def test_a_jobs_own_history_is_left_as_it_was(gputap, scenes):
    job = scenes()
    job.play("start_history")
    report, (_, stats) = record_scenes(gputap, job, "one_tensor", "stats")
    assert_totals(report, stats)
    assert "its own allocator history" in report.only["sources"]["memory"]["reason"]
    job.play("one_tensor")
    assert job.play("history") == ["segment_alloc", "alloc", "segment_alloc", "alloc"]


def test_the_asynchronous_back_end_is_seen_at_the_driver(gputap, scenes):
    job = scenes(PYTORCH_CUDA_ALLOC_CONF="backend:cudaMallocAsync")
    report, _ = record_scenes(gputap, job, "one_tensor")
    blocks = gputap.query(report.folder, "SELECT space, function, bytes FROM allocations")
    assert blocks == [{"space": "driver", "function": "one_tensor", "bytes": 38 * MIB}]
    assert job.finish() == 0


def test_a_command_is_seen_from_its_first_tensor(gputap):
    require("torch")
    code = "import torch; kept = torch.ones(40 << 20, dtype=torch.uint8, device='cuda'); kept.sum().item()"
    report = gputap.record("--with", "memory", "--", "python3", "-c", code, duration=None)
    (heap,) = [heap for process in report["processes"] for heap in process["memory"]["devices"][:1]]
    assert heap["segments"] and heap["baseline_bytes"] == heap["unmatched"] == 0
    assert all(line["source"] for line in heap["peak"]["lines"]) and heap["peak"]["live_bytes"] >= 40 * MIB
