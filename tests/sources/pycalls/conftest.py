import pytest

pytest.register_assert_rewrite("pycalls_played")

from pycalls_played import find_python  # noqa: E402


@pytest.fixture(scope="module")
def python(request):
    return find_python(request.param)
