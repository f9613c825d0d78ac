"""Where the profile goes: folders in the way, a full disk, and other tools that read it."""

import functools
import json
import subprocess
from pathlib import Path

import pytest

from live_jobs import assert_probe_ran, assert_sampled, assert_unharmed, wait_for_samples
from support import proc
from support.gputap import Gputap
from support.paths import dependency, needs_root

READ_WITH_PANDAS = """
import json, sys, pandas
samples, stacks, names = (pandas.read_parquet(f"{sys.argv[1]}/{table}")
                          for table in ("python_samples", "python_stacks", "names"))
leaves = samples.merge(stacks, left_on="stack_id", right_on="id")
leaves = leaves.merge(names, left_on="function_id", right_on="id")
print(json.dumps({"samples": len(samples), "self_ns": leaves.groupby("text").weight_ns.sum().to_dict()}))
"""


class SmallDisk:
    """A tmpfs in a mount namespace of its own, with a gputap that records to it."""

    def __init__(self, start, folder):
        script = 'mount -t tmpfs -o size=1m tmpfs "$0" && echo ready && exec cat'
        keeper = start("unshare", "--mount", "sh", "-c", script, folder)
        keeper.wait_for_line("ready")
        self._filler = Path(f"/proc/{keeper.pid}/root{folder}/filler")
        self.gputap = Gputap(functools.partial(start, "nsenter", "--target", keeper.pid, "--mount"), folder)

    def fill(self):
        with pytest.raises(OSError, match="No space left"):
            self._filler.write_bytes(bytes(2 << 20))


@pytest.fixture
def small_disk(start, tmp_path):
    return SmallDisk(start, tmp_path)


def test_a_folder_that_holds_something_is_left_alone(worker, gputap, tmp_path):
    (tmp_path / "notes").write_text("mine")
    message = gputap.begin("-p", worker.pid, folder=tmp_path).failure()
    assert "not an empty folder" in message and "-o" in message
    assert [path.name for path in tmp_path.iterdir()] == ["notes"]
    assert not proc.has_probe_library(worker.pid)


def test_an_earlier_profile_is_never_overwritten(worker, gputap):
    report = gputap.record("-p", worker.pid)
    assert "not an empty folder" in gputap.begin("-p", worker.pid, folder=report.folder).failure()
    assert gputap.report(report.folder) == report


def test_an_empty_folder_is_used(worker, gputap, tmp_path):
    (tmp_path / "empty").mkdir()
    assert_sampled(gputap.record("-p", worker.pid, folder=tmp_path / "empty").only)
    assert [path.name for path in tmp_path.iterdir()] == ["empty"]


def test_a_folder_that_cannot_be_made_is_named(worker, gputap, tmp_path):
    message = gputap.begin("-p", worker.pid, folder=tmp_path / "missing/profile").failure()
    assert f"cannot create {tmp_path}/missing/profile" in message


def test_two_recorders_cannot_share_a_folder(worker, gputap):
    first = gputap.begin("-p", worker.pid).wait_until_recording()
    assert (
        "another gputap is recording to it" in gputap.begin("-p", worker.pid, folder=first.folder).failure()
    )
    assert_probe_ran(first.stop().only)


@needs_root
def test_a_disk_that_fills_ends_the_capture_and_keeps_what_was_written(worker, small_disk):
    recording = wait_for_samples(small_disk.gputap, small_disk.gputap.begin("-p", worker.pid))
    small_disk.fill()
    report = recording.report()
    assert any("No space left" in warning for warning in report["warnings"])
    assert_probe_ran(report.only)
    assert_sampled(report.only)
    assert_sampled(small_disk.gputap.report(report.folder).only)
    assert_unharmed(worker)


@needs_root
def test_a_disk_that_is_full_already_fails_before_the_job_is_touched(worker, small_disk):
    small_disk.fill()
    message = small_disk.gputap.begin("-p", worker.pid).failure()
    assert "No space left" in message and "another disk" in message
    assert not proc.has_probe_library(worker.pid)


def test_pandas_reads_the_same_figures_from_the_profile(worker, gputap):
    python = dependency("torch/bin/python")
    report = gputap.record("-p", worker.pid, duration="300ms")
    read = json.loads(subprocess.check_output([python, "-c", READ_WITH_PANDAS, report.folder]))
    assert read["samples"] == report.only["sources"]["python"]["events"] > 0
    assert read["self_ns"] == {
        function["function"]: function["self_ns"]
        for function in report.only["top_python"]
        if function["self_ns"]
    }
