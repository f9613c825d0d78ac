"""Fixtures for the tests that run gputap against real processes."""

import contextlib
import os
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from support import proc  # noqa: E402
from support.child import Child  # noqa: E402
from support.gputap import Gputap  # noqa: E402


@pytest.fixture
def start(tmp_path_factory):
    """start(*command, env=..., **popen_options) gives a Child, which never outlives the test."""
    with contextlib.ExitStack() as stack:

        def start_child(*command, **options):
            child = Child(command, tmp_path_factory.mktemp("output"), **options)
            stack.callback(child.end)
            return child

        yield start_child


@pytest.fixture
def start_job(start):
    """As `start`, and waits for the job's line that begins with "ready"."""

    def start_ready_job(*command, **options):
        job = start(*command, **options)
        job.wait_for_line("ready")
        return job

    return start_ready_job


@pytest.fixture
def inside(start_job):
    """A wrapper that enters a pid namespace of the test's own, so that gputap sees only its jobs."""
    keeper = start_job(
        "unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c", "echo ready; exec cat"
    )
    return ["nsenter", "--target", proc.children(keeper.pid)[0], "--pid", "--mount"]


@pytest.fixture
def gputap(start, tmp_path):
    return Gputap(start, tmp_path)


@pytest.fixture
def limited_cgroup():
    """A new cgroup with a fifth of a core, and the one within it for the job."""
    v1 = Path("/sys/fs/cgroup/cpu")
    outer = (v1 if v1.exists() else v1.parent) / f"gputap-test-{os.getpid()}"
    try:
        (outer / "inner").mkdir(parents=True)
        (outer / ("cpu.cfs_quota_us" if v1.exists() else "cpu.max")).write_text("20000")
    except OSError as error:
        pytest.skip(f"cannot make a cgroup with a CPU limit: {error}")
    else:
        yield outer
    finally:
        for folder in (outer / "inner", outer):
            if folder.exists():
                folder.rmdir()
