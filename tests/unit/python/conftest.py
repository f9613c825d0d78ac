import pytest

pytest.register_assert_rewrite("sampled_job")


@pytest.fixture
def python(request):
    from sampled_job import find_python

    path = find_python(request.param)
    if not path:
        pytest.skip(f"python{request.param} is neither under .deps/ nor on PATH")
    return path
