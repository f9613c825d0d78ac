"""Where the build and the installed test environments are."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("GPUTAP_BUILD", "build/test")
GPUTAP = BUILD / "gputap"
SHARED = Path(os.environ.get("GPUTAP_SHARED", ROOT.parent / "shared"))

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


def dependency(path):
    """A path under .deps/. Skips the test where it is missing."""
    if not (ROOT / ".deps" / path).exists():
        pytest.skip(f".deps/{path} is missing; `scripts/setup.sh test` installs it")
    return ROOT / ".deps" / path


def shared(path):
    """A path in the corpus of third-party traces beside the checkout. Skips the test without it."""
    if not (SHARED / path).exists():
        pytest.skip(f"the trace corpus is not at {SHARED}; GPUTAP_SHARED names another place")
    return SHARED / path


def tool(name):
    """A program on PATH. Skips the test where it is missing."""
    return shutil.which(name) or pytest.skip(f"{name} is not installed")
