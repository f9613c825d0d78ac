"""The rules of a job that waits for its host, on real PyTorch without a GPU."""

import os
from pathlib import Path

import pytest

from support.child import Child
from support.paths import dependency

JOB = Path(__file__).with_name("waiting_job.py")
RULES = {"data_loading", "gc_pause", "gil_contention", "between_steps", "recompile"}


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    child = Child([dependency("torch/bin/python"), JOB], tmp_path_factory.mktemp("job"))
    try:
        child.wait_for_line("playing")
        yield child
    finally:
        child.end()


@pytest.fixture
def findings_of(job, gputap):
    """By rule. Other tests may take the job's CPU at any time."""

    def record(scene, *options, steps=10):
        job.ask(scene, f"playing {scene}")
        length = {"duration": None} if steps else {"duration": "1s"}
        report = gputap.record("-p", job.pid, *(("--steps", steps) if steps else ()), *options, **length)
        return {finding["rule"]: finding for finding in report["findings"]}

    yield record
    job.ask("resting", "playing resting")


def line_marked(name):
    return 1 + next(i for i, line in enumerate(JOB.read_text().splitlines()) if line.endswith(f"# {name}"))


@pytest.mark.parametrize(
    ("scene", "rule", "line", "advice"),
    [
        ("loader", "data_loading", "rows", "`num_workers="),
        ("slow_workers", "data_loading", "rows", "Raise `num_workers`"),
        ("own_loader", "data_loading", "fetch_rows", "read ahead"),
        ("producer", "data_loading", "fetch_rows", "more producers"),
        ("pause", "between_steps", "pause", "Drop the sleep"),
        ("garbage", "gc_pause", "garbage", "`gc.freeze()`"),
        ("busy_thread", "gil_contention", "busy_thread", "to a process"),
        ("recompiling", "recompile", "recompiling", "`TORCH_LOGS=recompiles`"),
    ],
)
def test_a_fault_is_found_with_its_line_and_nothing_else_is(findings_of, scene, rule, line, advice):
    findings = findings_of(scene, steps=4 if scene in ("garbage", "recompiling") else 12)
    assert findings.keys() & RULES == {rule}
    finding = findings[rule]
    assert (Path(finding["source"]["file"]), finding["source"]["line"]) == (JOB, line_marked(line))
    assert advice in finding["advice"]


def test_traced_collections_tell_their_generation(findings_of):
    finding = findings_of("garbage", "--with", "pycalls", steps=3)["gc_pause"]
    assert finding["source"]["line"] == line_marked("garbage")
    assert finding["evidence"][0]["text"].startswith("Generation 2 was collected")


def test_a_pause_is_found_in_training_that_marks_no_steps(findings_of):
    finding = findings_of("pause_without_optimizer", steps=None)["between_steps"]
    assert finding["source"]["line"] == line_marked("pause_without_optimizer")


PLAIN = """
import threading, time
def load_batch():
    time.sleep(0.02)
def hog():
    while True: pass
def step():
    {wait}
    sum(range(200_000))
{thread}
print("ready", flush=True)
while True:
    step()
"""


@pytest.mark.parametrize(
    ("wait", "thread", "options", "rule", "line"),
    [
        ("load_batch()", "", ("--step-at", "__main__:step"), "data_loading", 4),
        ("load_batch()", "", ("--only", "python"), "data_loading", 4),
        ("pass", "threading.Thread(target=hog).start()", ("--only", "python"), "gil_contention", 6),
    ],
)
def test_plain_python_needs_no_framework(start_job, gputap, wait, thread, options, rule, line):
    job = start_job("python3", "-c", PLAIN.format(wait=wait, thread=thread))
    findings = gputap.record("-p", job.pid, *options, duration="1s")["findings"]
    assert [(f["rule"], f["source"]["line"]) for f in findings if f["rule"] in RULES] == [(rule, line)]


def test_a_sleep_is_no_wait_for_the_gil(findings_of):
    findings = findings_of("pause_beside_a_busy_thread", steps=4)
    assert findings["between_steps"]["source"]["line"] == line_marked("pause_beside_a_busy_thread")
    assert findings["between_steps"]["cost_ns"] > findings.get("gil_contention", {"cost_ns": 0})["cost_ns"]


@pytest.mark.parametrize("scene", ["healthy", "computing"])
def test_a_healthy_job_gets_none(findings_of, scene):
    assert not findings_of(scene).keys() & RULES


@pytest.mark.parametrize("options", [(), ("--step-at", "__main__:answer")])
def test_a_server_that_is_idle_between_requests_gets_none(findings_of, options):
    assert not findings_of("idle_server", *options, steps=None).keys() & RULES


def test_a_crowded_core_is_found(findings_of, job, start):
    cores = os.sched_getaffinity(job.pid)
    for _ in range(2):
        start("taskset", "-c", min(cores), "sh", "-c", "while :; do :; done")
    os.sched_setaffinity(job.pid, {min(cores)})
    try:
        finding = findings_of("computing")["cpu_starved"]
    finally:
        os.sched_setaffinity(job.pid, cores)
    assert "waits for a free CPU core" in finding["title"]


def test_a_cpu_limit_is_found(limited_cgroup, start_job, gputap):
    job = start_job("python3", "-c", "print('ready', flush=True)\nwhile True: pass")
    quota = limited_cgroup / "cpu.cfs_quota_us"
    (quota if quota.exists() else limited_cgroup / "cpu.max").write_text("5000")
    (limited_cgroup / "inner/cgroup.procs").write_text(str(job.pid))
    (finding,) = gputap.record("-p", job.pid, "--only", "python,metrics", duration="1s")["findings"]
    assert finding["rule"] == "cpu_starved" and "CPU limit of 0.05 cores" in finding["title"]
    assert finding["cost_ns"] > 0.7 * finding["span_ns"]
