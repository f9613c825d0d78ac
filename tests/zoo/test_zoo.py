"""The rules on the kept captures of the fault zoo. docs/zoo.md has the jobs and the figures."""

import json
import subprocess
import sys

import pytest

from support.paths import GPUTAP, ROOT, dependency, needs_root

sys.path.append(str(ROOT / "bench"))
from zoo.catalogue import JOBS, VARIANTS
from zoo.profiles import KEPT
from zoo.score import score, score_all


@pytest.fixture(scope="module")
def scores():
    return score_all(GPUTAP, KEPT)


def test_the_planted_fault_is_first_with_its_line_in_nine_jobs_of_ten(scores):
    misses = {score.name: score.miss for score in scores if score.miss}
    assert len(misses) <= len(scores) / 10, misses


def test_every_rule_finds_one_of_its_jobs(scores):
    assert {score.job["rule"] for score in scores if not score.miss} == {job.rule for job in JOBS}


def test_no_twin_gets_its_jobs_finding(scores):
    assert [score.name for score in scores if score.job["rule"] in score.twin_rules] == []


def test_five_estimates_bound_the_gains_that_were_measured(scores):
    assert sum(score.gain_is_as_estimated is True for score in scores) >= 5


def test_every_job_is_kept_with_its_twin_in_little_space(scores):
    assert {score.name for score in scores} == {job.name for job in JOBS}
    assert sum(path.stat().st_size for path in KEPT.rglob("*") if path.is_file()) <= 9 << 20


@needs_root
@pytest.mark.soak
def test_the_runner_times_and_records_a_job_and_its_twin(tmp_path):
    runner = dependency("torch/bin/python"), ROOT / "bench/fault_zoo.py", "--gputap", GPUTAP
    subprocess.run([*runner, "--jobs", "remote_shards", "-o", tmp_path], check=True, timeout=240)
    result = score(GPUTAP, tmp_path / "remote_shards")
    assert [len(result.job[f"{variant}_step_ns"]) for variant in VARIANTS] == [5, 5]
    assert [len(report["processes"]) for report in (result.faulty, result.healthy)] == [1 + 1, 1 + 3]
    manifest = json.loads((tmp_path / "remote_shards/faulty/manifest.json").read_text())
    assert "step_summary" not in manifest["processes"][0]["tables"]
    assert len(result.faulty["processes"][0]["steps"]) == 10
