"""Every source at once on running JAX and torch.compile jobs. GPUTAP_KEEP is a folder for their reports."""

import os
from pathlib import Path

import pytest

from support import proc
from support.waiting import wait_for
from test_frameworks import require

JOB = Path(__file__).with_name("compiled_jobs.py")


def start_compiled(start, name):
    job = start("python3", JOB, name, env={"TORCHINDUCTOR_COMPILE_THREADS": 1})
    wait_for(lambda: job.lines("ready") or job.status is not None, "the job to compile", 150)
    return job


def check_capture(gputap, job, report, name):
    if keep := os.environ.get("GPUTAP_KEEP"):
        Path(keep, f"{name}.txt").write_text(gputap.run("report", report.folder).stdout)
    process = report.by_pid[job.pid]
    assert process["gpu_events_linked"] == process["gpu_events"]["all"] > 0
    # A burst of context switches passes the bound of `cpu`.
    assert {source for source, each in process["sources"].items() if each["dropped"]} <= {"cpu"}
    assert process["detach"]["state"] == "clean", process["detach"]
    [delay] = gputap.query(
        report.folder,
        "SELECT min(k.start_ns - c.start_ns) ns FROM kernels k JOIN calls c USING (process, correlation_id)",
    )
    assert delay["ns"] >= 0, "a kernel starts before its launch"
    proc.assert_let_go(job.pid)
    job.wait_for_line("round", len(job.lines("round")) + 2)
    return process


def test_jax_gives_steps_from_its_kernels_and_from_a_named_function(gputap, start):
    require("jax")
    job = start_compiled(start, "jax")
    report = gputap.record("-p", job.pid, "--preset", "full", "--steps", 8, duration=None)
    inferred = check_capture(gputap, job, report, "jax")["inferred_steps"]
    at = "__main__:jax_round.<locals>.train_step"
    marked = gputap.record("-p", job.pid, "--steps", 8, "--step-at", at, duration=None).by_pid[job.pid][
        "steps"
    ]
    assert len(inferred) == len(marked) == 8
    assert len({step["gpu_events"] for step in inferred + marked}) == 1


@pytest.mark.parametrize("mode", ["default", "reduce-overhead"])
def test_torch_compile_gives_steps_and_losses_and_does_not_recompile(gputap, start, mode):
    require("torch")
    job = start_compiled(start, mode)
    report = gputap.record("-p", job.pid, "--preset", "full", "--steps", 8, duration=None)
    process = check_capture(gputap, job, report, f"compile-{mode}")
    losses = [float(word) for word in job.lines("ready")[0].split()]
    assert len(process["steps"]) == 8
    found = [step["loss"] for step in process["steps"]]
    # A graph's output is overwritten by the next replay, so its loss may be unknown, but never wrong.
    if mode == "default" or any(found):
        assert sorted(found) == pytest.approx(sorted(losses * 2), rel=1e-5)
    assert process["sources"]["torch"]["events"] > 0
