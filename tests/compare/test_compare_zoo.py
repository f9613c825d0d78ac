"""Comparisons of the zoo's captures on an H100, where the difference was planted."""

import pytest

from support.comparing import compare
from support.paths import ROOT

ZOO = ROOT / "tests/fixtures/zoo"


@pytest.fixture
def twins(gputap):
    return lambda job, *options, **more: compare(
        gputap, ZOO / job / "healthy", ZOO / job / "faulty", *options, **more
    )


@pytest.mark.parametrize(
    ("job", "kind", "evidence"),
    [
        ("single_requests", "batching", "B seems to handle items singly"),
        ("frame_by_frame", "batching", "192 times per step against 8"),
        ("eager_decode", "eager_launches", "175 kernels per step one by one against 0"),
        ("cupy_stencil", "eager_launches", "160 kernels per step one by one against 0"),
        ("float32_training", "data_type", "float32 where A uses bfloat16"),
        ("item_per_sample", "synchronisation", "128 times per step against 0"),
        ("unpinned_batches", "copies", "Memcpy HtoD (Pageable -> Device)"),
        ("shared_core", "os_delay", "waiting for a CPU"),
        ("scored_samples", "between_steps", "Python is at <module> (jobs/scored_samples.py:18)"),
        ("blocking_upload", "between_steps", "Python is at upload (jobs/blocking_upload.py:17)"),
        ("shaped_link", "communication", "that no other work hides"),
        ("decode_in_loop", "launch_gaps", "The stage that grew most is data_loading"),
    ],
)
def test_the_first_reason_is_the_planted_one(twins, job, kind, evidence):
    result = twins(job, "--fail-over", "5%", status=1)
    assert result.reasons[0] == kind and evidence in result["reasons"][0]["text"]


def test_rare_stalls_are_told_although_they_drown_the_mean_in_noise(twins):
    result = twins("large_heap")
    assert result["total"]["verdict"] == "within_noise" and result["answer"].startswith("B may be slower")
    assert result.reasons == ["slow_steps"] and "large_heap.py:17" in result.finding


def test_a_slow_step_gets_the_finding_that_names_it(gputap):
    profile = ZOO / "blocking_checkpoint/faulty"
    slow = gputap.query(profile, "SELECT arg_max(index, duration_ns) AS i FROM steps")[0]["i"]
    usual = (slow + 5) % 10
    assert "blocking_checkpoint.py" in compare(gputap, profile, "--steps", f"{usual},{slow}").finding
    assert compare(gputap, profile, "--steps", f"{usual},{usual + 10}").finding is None


def test_of_two_ranks_in_lockstep_the_late_one_is_explained(gputap):
    result = compare(gputap, ZOO / "loading_rank/faulty", "--ranks", "0,1")
    assert "B's own work" in result["answer"] and "Shard.__iter__" in result["reasons"][0]["text"]


def test_two_processes_that_run_the_same_job_do_not_differ(gputap):
    """Their steps alone put them 6.5% apart, and the noise at 1.5%."""
    again = ROOT / "tests/fixtures/graph-replay-h100"
    result = compare(gputap, ZOO / "eager_decode/healthy", again, "--fail-over", "5%")
    assert (result["total"]["verdict"], result["reasons"]) == ("within_noise", [])


def test_a_host_that_reads_each_loss_neither_multiplies_nor_runs_ahead(gputap, twins):
    assert twins("eager_decode").row("operator_families", "gemm")["a_count"] == 0
    assert "gpu_behind" not in twins("shared_core").cautions
    assert "gpu_behind" in twins("item_per_sample").cautions
