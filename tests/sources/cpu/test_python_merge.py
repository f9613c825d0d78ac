"""Python frames within native stacks, on a job whose innermost native function tells the true ones."""

import sys

import pytest
from cpu_jobs import ONLY_CPU, PYTHON_JOB, built, has, play, stacks

from support.paths import ROOT, dependency, needs_root

pytestmark = needs_root

LOOP = "_PyEval_EvalFrameDefault"


def test_every_cpython_s_frames_are_those_of_the_sample(gputap, start_job):
    pythons = [sys.executable, *sorted((ROOT / ".deps").glob("python3.*/bin/python"))]
    jobs = [start_job(python, PYTHON_JOB, built("libfirst.so")) for python in pythons]
    recording = gputap.begin("-p", ",".join(str(job.pid) for job in jobs), *ONLY_CPU).wait_until_recording()
    for job in jobs:
        # Left and right take turns every few microseconds.
        job.ask("10000 0.2", "done")
    report = recording.stop()
    found = stacks(gputap, report)
    for job in jobs:
        own = [stack for stack in found if stack.tid == job.pid]
        for side in ("left", "right"):
            exact = [stack for stack in own if f"work_{side}" in stack.frames and stack.python == "exact"]
            frames = ["<module>", "main", "alternate", side, "call_back", f"inner_{side}", f"work_{side}"]
            assert exact, job
            for stack in exact:
                assert [
                    name for name in stack.frames if name in frames or name.endswith(("left", "right", LOOP))
                ] == frames
        process = report.by_pid[job.pid]
        assert process["cpu_time"]["python_merge_ns"]["exact"] > 0.7 * process["cpu_time"]["sampled_ns"]
        line = process["top_native"][0]["user_line"]
        assert (
            f"library.work_{line['function'][6:]}(" in PYTHON_JOB.read_text().splitlines()[line["line"] - 1]
        )
    resting = [stack for stack in found if has(stack, "call_back", "rest") and stack.python == "exact"]
    assert len({stack.tid for stack in resting}) == len(jobs)


TORCH_JOB = """
import sys, torch
layer = torch.nn.TransformerEncoderLayer(64, 2, 1024)  # wide, so that samples do not miss its linear layers
def step():
    layer(torch.ones(32, 4, 64)).sum().backward()
step()
print("ready", flush=True)
for line in sys.stdin:
    for _ in range(300):
        step()
    print("done", flush=True)
"""


@pytest.mark.soak
def test_pytorch_s_stacks_are_whole(gputap, start_job):
    job = start_job(dependency("torch/bin/python"), "-c", TORCH_JOB, env={"OMP_NUM_THREADS": 1})
    report = play(gputap, job, "go")
    found = [stack for stack in stacks(gputap, report) if stack.tid == job.pid]
    whole = sum(stack.samples for stack in found if has(stack, "_start", "<module>", "step"))
    assert whole > 0.9 * sum(stack.samples for stack in found)
    assert any(has(stack, "step", "Linear.forward", "at::native::linear") for stack in found)
    assert any(
        has(stack, "step", "backward", "torch::autograd::Engine::evaluate_function") for stack in found
    )
