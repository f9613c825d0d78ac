"""The source `cpu` on a PyTorch job that launches small kernels."""

import statistics
import subprocess

import pytest

JOB = """
import sys, time, torch
layer = torch.nn.TransformerEncoderLayer(32, 2, 32, batch_first=True)
model = torch.nn.TransformerEncoder(layer, 3).to("cuda")
batch = torch.randn(1, 4, 32, device="cuda")
def step():
    model(batch).sum().backward()
    return model(batch).sum().item()
step()
print("ready", flush=True)
for line in sys.stdin:
    times = []
    for _ in range(int(line)):
        began = time.perf_counter()
        step()
        times.append(time.perf_counter() - began)
    print("took", sum(sorted(times)[: len(times) * 9 // 10]), flush=True)
"""
NOT_UNWOUND = """
SELECT last, sum(on_cpu_ns) AS on_cpu_ns, sum(blocked_ns) AS blocked_ns FROM cpu_summary JOIN (
    SELECT stack_id, arg_max(concat(function, ' ', file, ' ', depth), depth) FILTER (kind = 'native') AS last
    FROM native_stack_frames GROUP BY stack_id HAVING bool_or(function = '[could not be unwound]')
) USING (stack_id) GROUP BY last
"""
ONLY_CPU = ("--only", "cpu")


def test_stacks_run_from_python_through_libtorch_into_the_driver(gputap, start_job):
    if subprocess.run(
        ["python3", "-c", "import importlib.metadata as m; m.version('torch')"], check=False
    ).returncode:
        pytest.skip("python3 lacks torch")
    job = start_job("python3", "-c", JOB)
    ratios = []
    for _ in range(4):
        before = float(job.ask(120, "took"))
        recording = gputap.begin("-p", job.pid, *ONLY_CPU).wait_until_recording()
        ratios.append(float(job.ask(120, "took")) / before)
        report = recording.stop()
    print(
        gputap.run("report", report.folder).stdout, ratios, statistics.median(ratios), report.only["cpu_time"]
    )
    print(*gputap.query(report.folder, NOT_UNWOUND), sep="\n")
    time = report.only["cpu_time"]
    assert time["not_unwound_ns"] < 0.05 * time["sampled_ns"]
    assert time["cut_ns"] < 0.2 * time["sampled_ns"]  # the kernel copies 64 KiB of a stack at most
    assert time["python_merge_ns"]["missing"] < 0.05 * time["sampled_ns"]
    through_all = gputap.query(
        report.folder,
        "SELECT stack_id FROM native_stack_frames GROUP BY stack_id HAVING bool_or(function = 'step') "
        "AND bool_or(function LIKE 'at::native::%') AND bool_or(file LIKE '%/libcuda.so%')",
    )
    assert through_all
    assert job.finish() == 0
