import pytest


@pytest.fixture
def analyse(gputap, tmp_path):
    """The report on the one process of a support.traces.Trace."""
    return lambda trace: gputap.report(trace.save(tmp_path / "trace.json")).only
