import pytest

from allocator import save


@pytest.fixture
def report_on(gputap, tmp_path):
    """The report on a snapshot."""
    return lambda snapshot, protocol=4: gputap.report(save(tmp_path / "memory.pickle", snapshot, protocol))
