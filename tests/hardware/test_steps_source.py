"""The source `steps` on a real GPU, run by the `python3` on PATH."""

import json
from pathlib import Path

import pytest

from support.child import Child
from test_frameworks import require


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    require("torch")
    child = Child(["python3", Path(__file__).with_name("steps_job.py")], tmp_path_factory.mktemp("job"))
    yield child
    child.end()


def run(job, way):
    return json.loads(job.ask(way, "ran"))


def record(gputap, job, way, *options):
    before = run(job, way)
    recording = gputap.begin("-p", job.pid, *options).wait_until_recording()
    result = run(job, way)
    process = recording.stop().by_pid[job.pid]
    print(way, before, result, process["sources"]["steps"], process["steps"][-1:], sep="\n")
    assert process["detach"]["state"] == "clean"
    assert run(job, way)["bytes"] == before["bytes"]
    return result, process


# The first, so that it also sees the probe set its stream and its page up.
@pytest.mark.parametrize("options", [("--without", "kernels,cuda"), ()])
def test_taking_the_loss_does_not_wait_for_the_gpu(gputap, job, options):
    result, process = record(gputap, job, "behind", *options)
    assert result["host_s"] < result["all_s"] / 8
    assert [step["loss"] for step in process["steps"]] == result["losses"]


@pytest.mark.parametrize("way", ["scaled", "compiled", "capturing"])
def test_losses_are_the_job_s(gputap, job, way):
    result, process = record(gputap, job, way)
    assert [step["loss"] for step in process["steps"]] == result["losses"]


def test_the_probe_s_copies_are_not_recorded_and_phases_hold_the_work_that_they_launch(gputap, job):
    _, without = record(gputap, job, "plain", "--without", "steps")
    result, process = record(gputap, job, "plain")
    assert [step["loss"] for step in process["steps"]] == result["losses"]
    assert process["gpu_events"] == without["gpu_events"]
    assert process["sources"]["cuda"]["events"] == without["sources"]["cuda"]["events"]
    for step in process["steps"]:
        assert all(step["phases"][name]["gpu_ns"] > 0 for name in ("forward", "backward", "optimizer"))
