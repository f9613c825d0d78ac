"""Profiles from real GPUs, one folder each in tests/fixtures/format-*, must keep giving the right report."""

import contextlib
import fcntl
import json
import os
import pty
import shutil
import struct
import subprocess
import termios
from pathlib import Path

import pytest

from support.paths import GPUTAP, ROOT, dependency

PROFILES = sorted((ROOT / "tests/fixtures").glob("format-*"))
SUMMARIES = (
    "device_summary",
    "kernel_summary",
    "api_summary",
    "python_summary",
    "gpu_gaps",
    "idle_stacks",
    "trailing_stacks",
)
SECTIONS = (
    "Process",
    "Cards and their memory",
    "GPU time",
    "Kernels",
    "Copies and memsets",
    "CUDA calls",
    "Hot Python functions",
    "Your own lines",
    "GPU idle time by Python line",
    "Longest GPU gaps",
    "Sources",
    "Attach and detach",
)
KERNELS_LISTED = 200
FUNCTIONS_BY_SELF_TIME = 100
PATIENCE_S = 120


@pytest.fixture(scope="module", params=PROFILES, ids=lambda folder: folder.name)
def profile(request):
    return request.param


@pytest.fixture(scope="module")
def recomputed(profile):
    command = [dependency("torch/bin/python"), Path(__file__).with_name("recompute.py"), profile]
    return json.loads(subprocess.check_output(command, timeout=PATIENCE_S))


@pytest.fixture
def pairs(gputap, profile, recomputed):
    """Each process as it is reported, and as it is recomputed."""
    processes = gputap.report(profile)["processes"]
    assert len(processes) == len(recomputed) > 0
    return list(zip(processes, recomputed))


def text_on_terminal(profile, columns):
    master, slave = pty.openpty()
    fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    with subprocess.Popen(
        [GPUTAP, "report", profile], stdout=slave, env={**os.environ, "NO_COLOR": "1"}
    ) as run:
        os.close(slave)
        output = b""
        # Reading a terminal fails once its last writer is gone.
        with contextlib.suppress(OSError):
            while chunk := os.read(master, 65536):
                output += chunk
    os.close(master)
    assert run.returncode == 0
    return output.decode().splitlines()


def test_gpu_counts_and_times_match_the_events(pairs):
    assert any(expected["gpu_events"]["all"] for _, expected in pairs)
    for process, expected in pairs:
        for key in ("gpu_events", "gpu_events_dropped", "gpu_time", "devices"):
            assert process[key] == expected[key], key


def test_kernels_match_the_events(pairs):
    keys = ("name", "count", "total_ns", "min_ns", "median_ns", "p99_ns", "max_ns")
    for process, expected in pairs:
        reported = [{key: kernel[key] for key in keys} for kernel in process["top_kernels"]]
        assert reported == expected["kernels"][:KERNELS_LISTED]


def test_links_match_the_calls(pairs):
    for process, expected in pairs:
        linking = [call for call in process["api_calls"] if call["gpu_events"]]
        assert {call["name"]: [call["gpu_events"], call["gpu_ns"]] for call in linking} == expected["caused"]
        assert process["gpu_events_linked"] == sum(count for count, _ in expected["caused"].values())


def test_longest_gaps_match_the_events(pairs):
    for process, expected in pairs:
        reported = {device: [] for device in process["devices"]}
        for gap in process["gpu_gaps"]:
            reported[str(gap["device"])].append([gap["start_ns"], gap["end_ns"]])
        assert reported == expected["gaps"]


def test_python_functions_match_the_samples(pairs):
    keys = ("function", "file", "line", "self_ns", "total_ns")
    for process, expected in pairs:
        reported = [[function[key] for key in keys] for function in process["top_python"]]
        assert [row for row in reported if row not in expected["functions"]] == []
        hottest = sorted((row[3] for row in expected["functions"]), reverse=True)[:FUNCTIONS_BY_SELF_TIME]
        assert [row[3] for row in reported[:FUNCTIONS_BY_SELF_TIME]] == hottest


def test_json_agrees_with_itself(gputap, profile):
    working = [process for process in gputap.report(profile)["processes"] if process["gpu_events"]["all"]]
    assert working
    for process in working:
        counts, time = process["gpu_events"], process["gpu_time"]
        assert counts["all"] == counts["compute"] + counts["comm"] + counts["memcpy"] + counts["memset"]
        assert counts["all"] == process["sources"]["kernels"]["events"]
        assert time == {key: sum(device[key] for device in process["devices"].values()) for key in time}
        assert time["span_ns"] == time["busy_ns"] + time["idle_ns"]
        assert time["busy_ns"] == time["compute_ns"] + time["exposed_comm_ns"] + time["exposed_memory_ns"]
        assert time["comm_ns"] == time["exposed_comm_ns"] + time["overlap_ns"]
        assert sum(copy["count"] for copy in process["transfers"]) == counts["memcpy"] + counts["memset"]
        assert sum(call["gpu_events"] for call in process["api_calls"]) == process["gpu_events_linked"]
        assert sum(gap["duration_ns"] for gap in process["gpu_gaps"]) <= time["idle_ns"]
        assert sum(line["idle_ns"] for line in process["idle_by_python_line"]) <= time["idle_ns"]
        for kernel in process["top_kernels"]:
            assert kernel["min_ns"] <= kernel["median_ns"] <= kernel["p99_ns"] <= kernel["max_ns"]
        sampled_ns = sum(thread["total_ns"] for thread in process["python_threads"] if thread["counted"])
        for function in process["top_python"]:
            assert function["self_ns"] <= function["total_ns"] <= sampled_ns


@pytest.mark.parametrize("columns", [80, 110])
def test_text_has_every_section_and_fits(profile, columns):
    lines = text_on_terminal(profile, columns)
    assert [section for section in SECTIONS if not any(line.startswith(section) for line in lines)] == []
    assert [line for line in lines if len(line) > columns] == []


def test_summaries_that_are_not_listed_are_derived_the_same(gputap, profile, tmp_path):
    bare = shutil.copytree(profile, tmp_path / "bare", ignore=shutil.ignore_patterns(*SUMMARIES))
    manifest = json.loads((bare / "manifest.json").read_text())
    for process in manifest["processes"]:
        process["tables"] = {
            name: table for name, table in process["tables"].items() if name not in SUMMARIES
        }
    (bare / "manifest.json").write_text(json.dumps(manifest))
    assert gputap.report(bare) == gputap.report(profile)


def test_a_process_is_chosen_by_its_pid(gputap, profile):
    process = gputap.report(profile)["processes"][-1]
    chosen = gputap.run("report", "--json", "--pid", str(process["pid"]), profile)
    assert json.loads(chosen.stdout)["processes"] == [process]
    assert "no pid 0; choose from" in gputap.run("report", "--pid", "0", profile, status=1).stderr
    assert "'x' is not a rank" in gputap.run("report", "--rank", "x", profile, status=2).stderr
    assert "name one process" in gputap.run("report", "--pid", "1", "--rank", "1", profile, status=2).stderr
