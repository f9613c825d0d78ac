"""Where gputap export writes, and what it refuses."""

import json
import os
import shutil
import signal

import pytest

from asking import CAPTURE, layered_trace
from support.traces import Trace


@pytest.fixture
def earlier(tmp_path):
    """A good file, which must be the same and alone at the end."""
    (tmp_path / "out").mkdir()
    path = tmp_path / "out/export"
    path.write_text("good")
    yield path
    assert os.listdir(path.parent) == ["export"] and path.read_text() == "good"


@pytest.mark.parametrize("form", ["perfetto", "chrome", "pprof", "folded", "csv"])
def test_damage_leaves_the_earlier_file(gputap, tmp_path, earlier, form):
    folder = shutil.copytree(CAPTURE, tmp_path / "prof")
    part = folder / "api_calls/process=0/part-00000.parquet"
    part.write_bytes(part.read_bytes()[::-1])
    assert "is damaged" in gputap.run("export", folder, "--format", form, "-o", earlier, status=1).stderr


def test_a_failed_write_leaves_the_earlier_file(gputap, earlier):
    limited = ("env", "--ignore-signal=XFSZ", "prlimit", "--fsize=10000")
    done = gputap.run("export", CAPTURE, "--format", "csv", "-o", earlier, wrapper=limited, status=1)
    assert "File too large" in done.stderr
    done = gputap.run("export", CAPTURE, "--format", "pprof", "-o", "/dev/full", status=1)
    assert "No space left" in done.stderr


def test_ctrl_c_leaves_the_earlier_file(gputap, earlier):
    child = gputap.start("export", "/dev/stdin", "--format", "csv", "-o", earlier)
    child.wait_until(lambda: len(os.listdir(earlier.parent)) == 2, "it had begun")
    child.signal(signal.SIGINT)
    assert child.wait() == -signal.SIGINT


def test_an_input_is_never_overwritten(gputap, tmp_path):
    (tmp_path / "ranks").mkdir()
    trace = layered_trace().save(tmp_path / "trace.json")
    (tmp_path / "ranks/0.json").symlink_to(trace)
    manifest = shutil.copytree(CAPTURE, tmp_path / "prof") / "manifest.json"
    cases = [(trace, tmp_path / "ranks/0.json"), (tmp_path / "ranks", trace), (tmp_path / "prof", manifest)]
    for source, output in cases:
        before = output.read_bytes()
        done = gputap.run("export", source, "--format", "chrome", "-o", output, status=1)
        assert "would overwrite the input" in done.stderr and output.read_bytes() == before


def test_a_file_is_replaced_with_its_mode_and_holds_what_standard_output_gets(gputap, tmp_path):
    path = tmp_path / "stacks"
    path.touch(0o640)
    assert not gputap.run("export", CAPTURE, "--format", "folded", "-o", path).stdout
    assert gputap.run("export", CAPTURE, "--format", "folded", "-o", "-").stdout == path.read_text() != ""
    assert path.stat().st_mode & 0o777 == 0o640


def test_a_trace_without_gpu_work_gives_the_hosts_stacks(gputap, tmp_path):
    trace = Trace()
    trace.operator("aten::add", 10, 3)
    command = ("export", trace.save(tmp_path / "cpu.json"), "--format", "folded", "-o", "-")
    assert gputap.run(*command).stdout == "aten::add 3000\n"
    assert "no GPU work; try --stacks host" in gputap.run(*command, "--stacks=gpu", status=1).stderr


def test_ranges_beside_the_threads_nesting_survive_in_chrome(gputap, tmp_path):
    place = {"pid": 1, "tid": 1, "cat": "c", "name": "n"}
    phases = [("b", {"id": 9}), ("i", {"s": "t"}), ("s", {"id": 4}), ("f", {"id": 4}), ("e", {"id": 9})]
    events = [{**place, "ph": phase, "ts": ts, **more} for ts, (phase, more) in enumerate(phases, 1)]
    (tmp_path / "in.json").write_text(json.dumps(events))
    written = json.loads(gputap.run("export", tmp_path / "in.json", "--format", "chrome", "-o", "-").stdout)
    found = [event for event in written["traceEvents"] if event["ph"] != "M"]
    found.sort(key=lambda event: event["ts"])
    assert [{key: event[key] for key in given} for event, given in zip(found, events)] == events


@pytest.mark.parametrize(
    ("options", "status", "reason"),
    [
        (["--format=svg"], 2, "choose perfetto"),
        ([], 2, "a format and a file"),
        (["--format=csv", "--stacks=gpu"], 2, "is for the formats"),
        (["--format=csv", "--pid=1"], 1, "choose from 5692"),
    ],
)
def test_a_wrong_request_says_what_would_do(gputap, earlier, options, status, reason):
    assert reason in gputap.run("export", CAPTURE, "-o", earlier, *options, status=status).stderr
