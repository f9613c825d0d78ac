"""Python jobs on a real GPU, run by the `python3` on PATH."""

import subprocess
from pathlib import Path

import pytest

from support import proc

JOB = Path(__file__).with_name("frameworks.py")


def require(module):
    finder = f"import importlib.util, sys; sys.exit(not importlib.util.find_spec({module!r}))"
    if subprocess.run(["python3", "-c", finder], check=False).returncode:
        pytest.skip(f"python3 lacks {module}")


def record_steps(gputap, job, count):
    recording = gputap.begin("-p", job.pid).wait_until_recording()
    for _ in range(count):
        job.ask("step", "ok")
    return recording.stop()


@pytest.mark.parametrize(
    ("name", "module"), [("torch",) * 2, ("loader", "torch"), ("jax",) * 2, ("cupy",) * 2]
)
def test_three_steps_have_three_times_the_kernels_of_one(gputap, start_job, name, module):
    require(module)
    job = start_job("python3", JOB, name)
    one, three = (record_steps(gputap, job, count).by_pid[job.pid] for count in (1, 3))
    assert three["gpu_events"]["compute"] == 3 * one["gpu_events"]["compute"] > 0
    assert three["gpu_events_linked"] == three["gpu_events"]["all"]
    assert three["detach"]["state"] == "clean"
    assert job.finish() == 0


def test_the_job_s_own_profiler_takes_cupti_over_and_then_keeps_it(gputap, start_job):
    require("torch")
    job = start_job("python3", JOB, "profiler")
    first, second = (record_steps(gputap, job, 1).only for _ in range(2))
    assert "handed CUPTI over" in first["sources"]["kernels"]["reason"]
    assert "another profiler holds CUPTI" in second["sources"]["kernels"]["reason"]
    assert second["sources"]["python"]["events"] > 0
    assert job.finish() == 0


def test_torchrun_s_pid_takes_in_its_ranks(gputap, start):
    require("torch")
    launcher = start("python3", "-m", "torch.distributed.run", "--nproc-per-node=2", JOB, "torch")
    launcher.wait_until(lambda: launcher.stdout.count("ready") == 2, "both ranks were ready")
    processes = gputap.record("-p", launcher.pid)["processes"]
    traced = [each for each in processes if each["sources"]["kernels"]["state"] == "on"]
    assert sorted(each["rank"] for each in traced if each["cards"]) == [0, 1]
    assert all(each["detach"]["state"] == "clean" for each in processes)
    for pid in proc.descendants(launcher.pid):
        proc.assert_let_go(pid)
