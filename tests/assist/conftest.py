import sys

import pytest

from assisting import Mcp
from support.paths import ROOT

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
def leak(tmp_path_factory):
    """A snapshot with one finding: a leak at /job/train.py:48."""
    snapshot = allocator_scenes.leaking(layers=1).snapshot()
    return save(tmp_path_factory.mktemp("leak") / "leak.pickle", snapshot)
