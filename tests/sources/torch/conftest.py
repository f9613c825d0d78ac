import pytest

pytest.register_assert_rewrite("torch_played")

from torch_played import Played, shared_tools  # noqa: E402


@pytest.fixture(scope="session")
def played(tmp_path_factory):
    with shared_tools(tmp_path_factory) as tools:
        yield Played(*tools, tmp_path_factory.mktemp("libraries"))
