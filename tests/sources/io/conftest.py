import pytest
from io_lab import Lab


@pytest.fixture(scope="module")
def shared_lab(tmp_path_factory):
    with Lab(tmp_path_factory) as lab:
        yield lab


@pytest.fixture
def lab(tmp_path_factory):
    with Lab(tmp_path_factory) as lab:
        yield lab
