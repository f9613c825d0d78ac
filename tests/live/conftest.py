import functools
import shutil
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("live_jobs", "tripwire")

from live_jobs import SCRIPTS, WORKER, Hammer  # noqa: E402
from support.paths import BUILD  # noqa: E402


@pytest.fixture
def worker(start_job):
    return start_job(*WORKER)


@pytest.fixture
def hammer(start_job):
    return functools.partial(Hammer, start_job)


@pytest.fixture(scope="session")
def public_folder():
    """gputap and worker.py where any user can run them, and write."""
    with tempfile.TemporaryDirectory() as name:
        for path in (BUILD / "gputap", BUILD / "libduckdb.so", SCRIPTS / "worker.py"):
            Path(shutil.copy(path, name)).chmod(0o755)
        Path(name).chmod(0o1777)
        yield Path(name)
