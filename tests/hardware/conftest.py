import functools
import shutil
import subprocess
from pathlib import Path

import pytest


@functools.cache
def has_gpu():
    return (
        shutil.which("nvidia-smi")
        and subprocess.run(["nvidia-smi"], capture_output=True, check=False).returncode == 0
    )


def pytest_runtest_setup():
    if not has_gpu():
        pytest.skip("needs an NVIDIA GPU")


@pytest.fixture(scope="session")
def awkward(tmp_path_factory):
    """Built with nvcc's defaults, so with a static runtime."""
    program = tmp_path_factory.mktemp("cuda") / "awkward"
    nvcc = shutil.which("nvcc") or pytest.skip("needs nvcc")
    subprocess.run([nvcc, "-arch=native", Path(__file__).with_name("awkward.cu"), "-o", program], check=True)
    return program
