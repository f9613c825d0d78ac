import subprocess
import sys

import pytest

from assisting import Mcp
from support.paths import GPUTAP, ROOT

sys.path.append(str(ROOT / "tests/memory"))

import allocator_scenes
from allocator import save


@pytest.fixture
def mcp(gputap):
    """mcp(*arguments) starts a server, which must end well when its input does."""
    clients = []

    def start_server(*arguments, **options):
        clients.append(Mcp(gputap.start("mcp", *arguments, **options)))
        return clients[-1]

    yield start_server
    for client in clients:
        client.close()


@pytest.fixture(scope="session")
def snapshot(tmp_path_factory):
    """It has one finding: a leak at /job/train.py:48."""
    heap = allocator_scenes.leaking(layers=1)
    return save(tmp_path_factory.mktemp("leak") / "leak.pickle", heap.snapshot())


@pytest.fixture(scope="session")
def leak(snapshot):
    """Its profile."""
    subprocess.run([GPUTAP, "import", snapshot, "-o", snapshot.with_suffix("")], check=True)
    return snapshot.with_suffix("")
