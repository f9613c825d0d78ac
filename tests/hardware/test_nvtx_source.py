"""The source `nvtx` in PyTorch, NCCL and JAX on a real GPU."""

import importlib.util
import json

import pytest

TORCH_JOB = """
import sys, torch, torch.distributed as dist
dist.init_process_group("nccl", store=dist.HashStore(), rank=0, world_size=1)
x = torch.ones(256, 256, device="cuda")

def step():
    assert torch.cuda.nvtx.range_push("multiply") == -2
    y = x @ x
    torch.cuda.nvtx.range_pop()
    started = torch.cuda.nvtx.range_start("reduce")
    dist.all_reduce(y)
    torch.cuda.nvtx.range_end(started)
    torch.cuda.nvtx.mark("checked")
    assert y.sum().item() == 256**3

step()
print("ready", flush=True)
for _ in sys.stdin:
    step()
    print("ok", flush=True)
"""

JAX_JOB = """
import os, sys
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
import jax
print("ready", flush=True)
for _ in sys.stdin:
    x = jax.numpy.ones((256, 256))
    assert (x @ x).sum() == 256**3
    print("ok", flush=True)
"""


def record_steps(gputap, job, count, *arguments):
    recording = gputap.begin("-p", job.pid, *arguments).wait_until_recording()
    for _ in range(count):
        job.ask("step", "ok")
    report = recording.stop()
    print(json.dumps([report.only[key] for key in ("top_nvtx", "top_annotations")]))
    print(gputap.query(report.folder, "FROM sources WHERE state <> 'off'"))
    return report.only


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs torch")
def test_torch_s_and_nccl_s_ranges_are_recorded_long_after_their_first_call(gputap, start_job):
    job = start_job("python3", "-c", TORCH_JOB)
    for arguments in (["--only", "nvtx"], ["--only", "nvtx,kernels,cuda"]):
        process = record_steps(gputap, job, 3, *arguments)
        counts = {row["name"]: row["count"] for row in process["top_nvtx"]}
        assert (counts["multiply"], counts["reduce"], counts["checked"]) == (3, 3, 3)
        assert counts["(unnamed, in ncclAllReduce)"] == 3
        assert process["sources"]["nvtx"]["dropped"] == 0 and process["detach"]["state"] == "clean"
    assert {row["name"]: row["gpu_events"] for row in process["top_annotations"]}["multiply"] >= 3
    job.ask("step", "ok")


@pytest.mark.skipif(not importlib.util.find_spec("jax"), reason="needs jax")
def test_xla_is_not_led_to_think_that_it_has_a_profiler_for_good(gputap, start_job):
    job = start_job("python3", "-c", JAX_JOB)
    process = record_steps(gputap, job, 2, "--without", "kernels,cuda")
    assert process["sources"]["nvtx"]["state"] == "on", process["sources"]
    assert "TSL" not in {row["domain"] for row in process["top_nvtx"]}
    assert job.finish() == 0
