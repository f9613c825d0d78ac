"""Starts the jobs of jobs/ under real interpreters, and samples them through dump_stacks."""

import contextlib
import functools
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
TOOLS = ROOT / os.environ.get("GPUTAP_BUILD", "build/test") / "tests/unit/python"
RELEASES = ["3.8", "3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.13t", "3.14t"]
# More interpreters to test, separated like PATH.
EXTRA = [path for path in os.environ.get("GPUTAP_TEST_PYTHONS", "").split(os.pathsep) if path]

each_python = pytest.mark.parametrize("python", [*RELEASES, "system", *EXTRA], indirect=True)
one_python = pytest.mark.parametrize("python", ["system"], indirect=True)


@functools.cache
def find_python(name):
    if name == "system":
        return sys.executable
    for path in (name, ROOT / f".deps/python{name}/bin/python", f"python{name}"):
        if shutil.which(path):
            # A version manager's shim may stand for an interpreter that is not selected.
            run = subprocess.run(
                [path, "-c", "import sys; print(sys.executable)"], capture_output=True, text=True, check=False
            )
            if run.returncode == 0:
                return run.stdout.strip()
    return None


@functools.cache
def evaluate(python, expression):
    program = f"import json, platform, sys, sysconfig; print(json.dumps({expression}))"
    return json.loads(subprocess.check_output([python, "-c", program]))


def minor_of(python):
    return evaluate(python, "sys.version_info[1]")


def has_gil(python):
    return not evaluate(python, "sysconfig.get_config_var('Py_GIL_DISABLED')")


@contextlib.contextmanager
def started(command, **options):
    """Yields the process and the JSON on its first line of output, which says that it is ready."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options) as process:
        try:
            yield process, json.loads(process.stdout.readline())
        finally:
            process.kill()


def job(python, name, *arguments, **options):
    return started([python, HERE / "jobs" / name, *arguments], **options)


def sample(pid, samples=3, interval_us=0, **options):
    command = [TOOLS / "dump_stacks", str(pid), str(samples), str(interval_us)]
    return json.loads(subprocess.check_output(command, timeout=120, **options))


def sample_until(pid, is_settled, **options):
    """A job gets to its resting place only after it has said that it is ready."""
    deadline = time.monotonic() + 30
    while not is_settled(dump := sample(pid, **options)):
        assert time.monotonic() < deadline, dump
    return dump


def all_blocked(dump):
    return not any(stack["on_cpu"] for stack in dump["stacks"])


def names(stack):
    return [frame["function"] for frame in stack["frames"]]


def assert_stacks_match(pid, expected, own_tid=lambda tid: tid, **options):
    """`expected` is what jobs/known_stacks.py prints."""
    dump = sample_until(pid, all_blocked, **options)
    fields = ("function", "file", "first_line", "line")
    found = {
        str(own_tid(stack["tid"])): [[frame[field] for field in fields] for frame in stack["frames"]]
        for stack in dump["stacks"]
    }
    assert {tid: found.get(tid) for tid in expected["stacks"]} == expected["stacks"]
    assert len(found) == len(expected["stacks"]) + 1
    assert sum(stack["count"] for stack in dump["stacks"]) == dump["samples"] * len(found)
    assert dump["dropped"] == 0
    assert dump["version"] == expected["version"]
