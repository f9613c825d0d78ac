"""`--step-at`, of each kind."""

import itertools
import json
import shutil
import sys
from pathlib import Path

import pytest

from support.paths import BUILD, dependency
from support.waiting import wait_for

JOB = Path(__file__).with_name("chosen_job.py")
SOLVER = BUILD / "tests/sources/steps/solver"
ONLY_STEPS = ("--only", "steps")


def record(gputap, job, step_at, line=4):
    recording = gputap.begin("-p", job.pid, *ONLY_STEPS, "--step-at", step_at).wait_until_recording()
    job.ask(line, "done")
    return recording.stop().only


def assert_steps_are_the_calls(process, job):
    inside, between = ([int(ns) for ns in job.lines(word)] for word in ("inside", "between"))
    assert len(process["steps"]) == len(inside) == 4
    for step, before, within, after in zip(process["steps"], [0, *between], inside, between, strict=False):
        assert before < step["start_ns"] < within < step["start_ns"] + step["duration_ns"] < after
    assert len(job.lines("caught")) == 1
    assert job.finish() == 0


@pytest.mark.parametrize("minor", range(8, 15))
def test_each_outermost_call_of_a_python_function_is_a_step(gputap, start_job, minor):
    job = start_job(dependency(f"python3.{minor}/bin/python"), JOB)
    assert_steps_are_the_calls(record(gputap, job, "__main__:Loop.advance"), job)


def test_each_nvtx_range_of_the_name_is_a_step(gputap, start_job):
    dependency("nvtx13")
    job = start_job(sys.executable, JOB, BUILD / "tests/sources/nvtx/libannotated_new.so")
    process = record(gputap, job, "nvtx:iteration")
    assert_steps_are_the_calls(process, job)
    assert process["sources"]["steps"]["state"] == "on"


@pytest.mark.parametrize(
    ("step_at", "reason"),
    [
        ("__main__:advance", "has no Python function advance; did you mean Loop.advance?"),
        ("functols:wraps", "the script that it runs is __main__); did you mean functools"),
    ],
)
def test_a_missing_python_function_is_told_with_near_names(gputap, start_job, step_at, reason):
    job = start_job(sys.executable, JOB)

    def source_with_advice():
        """The probe looks for near names a moment after it has missed the function."""
        report = gputap.record("-p", job.pid, *ONLY_STEPS, "--step-at", step_at, duration="300ms")
        source = report.only["sources"]["steps"]
        return "; " in source["reason"] and source

    source = wait_for(source_with_advice, "the advice")
    assert source["state"] == "unavailable"
    assert reason in source["reason"]


@pytest.mark.parametrize(
    "name", ["physics::Solver::advance(int)", "Solver::advance", "_ZN7physics6Solver7advanceEi", "relax_grid"]
)
def test_a_step_runs_from_one_entry_into_a_native_function_to_the_next(gputap, start_job, name):
    job = start_job(SOLVER)
    steps = record(gputap, job, f"symbol:{name}", 5)["steps"]
    calls = [[int(ns) for ns in line.split()] for line in job.lines("called")]
    assert len(steps) == 4
    for step, (call, next_call) in zip(steps, itertools.pairwise(calls), strict=True):
        assert call[0] < step["start_ns"] < call[1]
        assert next_call[0] < step["start_ns"] + step["duration_ns"] < next_call[1]
    assert len(job.lines("caught")) == 2
    assert job.finish() == 0


@pytest.mark.parametrize(
    ("name", "line", "reason"),
    [
        ("Solver::advanse", 2, "have a function Solver::advanse; did you mean advance"),
        ("Solver::touch", "hot", "runs so often that watching it would slow the job"),
        ("Solver::advance(double)", 2, "was not entered twice"),
    ],
)
def test_a_native_function_that_gives_no_steps_says_why(gputap, start_job, name, line, reason):
    process = record(gputap, start_job(SOLVER), f"symbol:{name}", line)
    assert reason in process["sources"]["steps"]["reason"]


def test_steps_that_gpu_tracing_missed_have_no_gpu_figures_and_are_set_aside(gputap, start_job, tmp_path):
    for double, name in [("driver", "cuda.so.1"), ("cudart13", "cudart.so.13"), ("cupti", "cupti.so.13")]:
        shutil.copy(BUILD / f"tests/gpu/double/{double}.so", tmp_path / f"lib{name}")
    job = start_job(BUILD / "tests/gpu/job/job-13", env={"LD_LIBRARY_PATH": tmp_path})
    options = ("--only", "kernels,cuda,steps", "--step-at", "symbol:await_workers")
    recording = gputap.begin("-p", job.pid, *options).wait_until_recording()
    job.ask("await-workers await-workers init await-tracer", "done")
    job.wait_until(lambda: json.loads(job.ask("", "done"))["tracing"], "tracing was on")
    job.ask("launch=1 await-workers launch=2 await-workers launch=3 await-workers", "done")
    report = recording.stop()
    expected = [(True, None), (True, None), (False, 2), (False, 3)]
    assert [(step["partial"], step["gpu_events"]) for step in report.only["steps"]] == expected
    rows = gputap.query(report.folder, "SELECT partial, gpu_events FROM steps ORDER BY index")
    assert [tuple(row.values()) for row in rows] == expected
    assert "not wholly within GPU tracing" in gputap.run("report", report.folder).stdout
