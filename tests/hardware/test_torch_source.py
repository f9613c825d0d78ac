"""The sources `torch` and `shapes` on a real GPU, with the `python3` on PATH."""

from pathlib import Path

from test_frameworks import require

JOB = Path(__file__).with_name("torch_source_job.py")
SDPA = "aten::_scaled_dot_product_"
CONVOLUTION = 2 * (8 * 32 * 32) * (64 * 16 * 3 * 3)
CAUSAL_PRODUCT = 2 * (2 * 8) * (512 * 513 // 2) * 64
BY_HAND = {
    ("aten::mm", "bfloat16"): 3 * 2 * 4096**3,
    ("aten::mm", "float32"): 2 * 2048**3,
    ("aten::mm", "tf32"): 2 * 2048**3,
    ("aten::_scaled_mm", "float8"): 2 * 4096**3,
    ("aten::convolution", "bfloat16"): CONVOLUTION,
    ("aten::convolution_backward", "bfloat16"): 2 * CONVOLUTION,
    **{
        (f"{SDPA}{form}_attention{direction}", "bfloat16"): products * CAUSAL_PRODUCT
        for form in ("flash", "efficient", "cudnn")
        for direction, products in (("", 2), ("_backward", 5))
    },
}
SPECS = (
    "SELECT n.text AS name, in_bytes, out_bytes, g.text AS group_name, group_size, sequence"
    " FROM spans s JOIN names n ON n.id = s.name_id JOIN collective_specs c ON c.id = s.collective_id"
    " LEFT JOIN names g ON g.id = c.group_id ORDER BY start_ns"
)


def test_operators_have_their_kernels_flops_and_collectives(gputap, start_job):
    require("torch")
    job = start_job("python3", JOB, env={"NCCL_SOCKET_IFNAME": "lo"})
    recording = gputap.begin("-p", job.pid, "--with", "shapes").wait_until_recording()
    for work in ("arithmetic", "collectives"):
        job.ask(work, "ok")
    report = recording.stop()
    process = report.by_pid[job.pid]
    rows, specs = process["arithmetic"]["operators"], gputap.query(report.folder, SPECS)
    chains = gputap.query(report.folder, "SELECT name, operator, tid FROM gpu_chain WHERE kind = 'kernel'")
    print(gputap.run("report", report.folder).stdout, *rows, *specs, *chains, sep="\n")

    assert all(chain["operator"] for chain in chains)
    assert len({chain["tid"] for chain in chains}) == 2  # autograd has its own thread
    assert {(row["name"], row["data_type"]): row["flops"] for row in rows} == BY_HAND
    assert process["arithmetic"]["uncounted_calls"] == 0
    assert all(row["timed_on"] == "gpu" and 0 < (row["peak_share"] or 1) <= 1 for row in rows)

    works = [spec for spec in specs if spec["name"].startswith("nccl:")]
    assert [(spec["in_bytes"], spec["out_bytes"]) for spec in works[:3]] == [
        (4000, 4000),
        (2000, 2000),
        (2000, 2000),
    ]
    assert all((spec["group_name"], spec["group_size"]) == ("0", 1) for spec in works)
    assert [spec["sequence"] - works[0]["sequence"] for spec in works[:3]] == [0, 1, 2]
    assert process["detach"]["state"] == "clean"
    assert job.finish() == 0
