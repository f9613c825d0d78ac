"""Comparisons of real captures and traces, held against the report and SQL, and of live jobs."""

import statistics
import sys
from pathlib import Path

import pytest

from support.comparing import QUEUED, compare
from support.paths import ROOT, dependency, needs_root, shared

HERE = Path(__file__).parent
LIGHT, FULL = (ROOT / "tests/fixtures" / f"format-1-h100-{name}" for name in ("train", "full"))


def test_fuller_tracing_of_one_job_shows_as_gaps_and_not_as_kernel_time(gputap):
    result = compare(gputap, LIGHT, FULL)
    assert (result.reasons, result.part("kernels")["verdict"]) == (["launch_gaps"], "within_noise")
    assert result.cautions == ["sources", "tracing_overhead", "steps"]
    steps = [step for step in gputap.report(FULL).only["steps"] if not step["partial"]]
    assert result.part("kernels")["b_ns"] == round(
        statistics.mean(s["gpu_time"]["compute_ns"] for s in steps)
    )
    backward = result.row("stages", "backward")["host"]
    assert backward["a_ns"] is None
    assert backward["b_ns"] == round(statistics.mean(step["phases"]["backward"]["host_ns"] for step in steps))


def test_a_capture_against_itself_has_every_part_and_no_difference(gputap):
    result = compare(gputap, FULL, FULL, "--fail-over", "25%", "--kind", "training")
    assert [part["difference_ns"] for part in result["parts"]] == [0] * 6
    assert (result["gate"]["result"], result["a"]["data_type"]) == ("passed", "bfloat16")


def test_two_vendors_kernels_line_up_by_family(gputap):
    result = compare(
        gputap, *(shared(f"traces/files/tracelens_{card}_qwen.json.gz") for card in ("h100", "mi300"))
    )
    for family, count in ("gemm", 169), ("attention", 24):
        row = result.row("kernel_families", family)
        assert (row["a_count"], row["b_count"]) == (count, count)
    assert result["total"]["verdict"] == "unknown" and "cards" in result.cautions


def test_two_ranks_of_a_real_job_have_their_reports_times(gputap):
    ranks = [shared(f"traces/files/param_dlrm_set_8of8_rank{rank}.json.gz") for rank in (0, 3)]
    result = compare(gputap, *ranks, "--ranks", "0,3")
    (step,) = gputap.report(ranks[1]).only["steps"]
    assert result.part("communication")["b_ns"] == step["gpu_time"]["exposed_comm_ns"]
    assert result.reasons[0] == "communication"


def test_a_memory_snapshot_is_refused(gputap):
    snapshot = shared("traces/files/torch_memory_inference.pickle")
    assert "not a memory snapshot" in gputap.run("compare", FULL, snapshot, status=1).stderr


@needs_root
def test_a_live_job_that_encodes_singly_is_told_from_itself_batched(gputap, start_job):
    job = start_job(dependency("torch/bin/python"), HERE / "encoder_job.py")

    def record(size):
        job.ask(size, "size")
        options = "--only", "steps,torch,shapes", "--step-at", "__main__:serve", "--steps", "20"
        return gputap.record("-p", job.pid, *options, duration=None).folder

    result = compare(gputap, record(512), record(1))
    products = result.row("operator_families", "gemm")
    assert (products["a_count"], products["b_count"]) == (2, 1024)
    assert result["a"]["flops"] == result["b"]["flops"] == 2 * 2 * 512 * 16 * 32
    assert result.reasons[0] == "batching"


@needs_root
def test_the_operating_systems_delay_is_the_stepping_threads_time_in_the_run_queue(gputap, start_job):
    job = start_job(sys.executable, HERE / "crowded_job.py")
    options = "--only", "steps,cpu", "--step-at", "__main__:step", "--steps", "12"
    folder = gputap.record("-p", job.pid, *options, duration=None).folder
    (expected,) = gputap.query(
        folder,
        f"""SELECT sum(greatest(0, least(w.end_ns, s.start_ns + s.duration_ns)
                                   - greatest(w.start_ns, s.start_ns)))
                / (SELECT count(*) FROM steps) AS ns FROM steps s, {QUEUED} w WHERE tid = {job.pid}""",
    )
    assert compare(gputap, folder, folder).part("os_delay")["a_ns"] == pytest.approx(expected["ns"], abs=1)
    assert expected["ns"] > 0
