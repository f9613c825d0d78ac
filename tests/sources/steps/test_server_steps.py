"""How the calls of frameworks that need a GPU become steps."""

import sys
from pathlib import Path

import pytest

ONLY_STEPS = ("--only", "steps")
BATCHES = [("prefill", 2), ("mixed", 3), ("decode", 2)]


@pytest.mark.parametrize(
    ("outline", "expected"),
    [
        ("vllm_engine", BATCHES),
        ("vllm_worker", BATCHES),
        ("vllm_v0", BATCHES),
        ("sglang", BATCHES),
        ("touchy", [(None, None)]),
        # The first shows no batch and no forward pass, so its start is not known.
        ("megatron", [("training", None)] * 3),
    ],
)
def test_each_outermost_turn_that_runs_a_batch_is_a_step_up_to_its_result(
    gputap, start_job, outline, expected
):
    job = start_job(sys.executable, Path(__file__).with_name("server_outlines.py"))
    recording = gputap.begin("-p", job.pid, *ONLY_STEPS).wait_until_recording()
    job.ask(outline, "done")
    steps = recording.stop().only["steps"]
    assert [(step["kind"], step["batch_size"]) for step in steps] == expected
    for step, mark_ns in zip(steps, job.lines("mark")[-len(steps) :], strict=True):
        assert 0 < int(mark_ns) - step["start_ns"] < step["duration_ns"]
    assert job.finish() == 0
