"""Each trigger of `gputap watch`, on a job that trains on a real GPU."""

import sys

import pytest

from support import proc
from support.watching import JOB, Watch, tell, wait_for_steps


@pytest.fixture
def job(start_job):
    started = start_job(sys.executable, JOB, "trainer", env={"DEVICE": "cuda"})
    yield started
    proc.assert_let_go(started.pid)
    wait_for_steps(started)


def capture_after(gputap, job, statement, *options):
    watching = Watch(gputap, "-p", job.pid, *options)
    watching.wait_for("steady")
    tell(job, statement)
    captured = watching.wait_for("captured")
    watching.stop()
    return captured, gputap.report(captured["capture"]).only


def test_a_slowdown_gets_a_full_capture(gputap, job):
    captured, process = capture_after(gputap, job, "delay = 0.15", "--on", "slowdown", "--duration", "1s")
    assert process["gpu_events"]["compute"] and process["detach"]["state"] == "clean"
    before = gputap.report(captured["before"]).only
    assert before["sources"]["kernels"]["state"] == "off" and before["steps"][-2]["loss"] is not None
    assert "gpu.power_watts" in {row["name"] for row in before["metrics"]}


def test_growth_of_gpu_memory_is_found(gputap, job):
    options = "--on", "growth", "--for", "4500ms", "--duration", "1s"
    captured, process = capture_after(gputap, job, "leak_bytes = 1 << 20", *options)
    assert captured["reason"].startswith("the GPU memory of") and process["gpu_events"]["compute"]


def test_a_wait_for_the_gpu_is_read_from_outside(gputap, job):
    captured, process = capture_after(gputap, job, "aside = wait_for_long_kernel", "--on", "stall")
    assert process["detach"]["state"] == "not_needed"
    assert captured["findings"][0]["rule"] == "hang"
