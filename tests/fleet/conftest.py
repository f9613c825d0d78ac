import contextlib

import pytest

pytest.register_assert_rewrite("fleets")

from fleets import running  # noqa: E402


@pytest.fixture
def start_fleet(tmp_path_factory):
    """start_fleet(*server_arguments, **options) gives a started Fleet, which ends with the test."""
    with contextlib.ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(
            running(tmp_path_factory.mktemp("fleet"), *arguments, **options)
        )
