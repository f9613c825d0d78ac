import contextlib
import functools

import pytest

pytest.register_assert_rewrite("serving")

from serving import serving  # noqa: E402


@pytest.fixture(scope="session")
def view(tmp_path_factory):
    """view(*inputs) gives a Server, which all tests with the same inputs share."""
    with contextlib.ExitStack() as stack:
        yield functools.cache(
            lambda *inputs: stack.enter_context(serving(tmp_path_factory.mktemp("view"), *inputs))
        )
