"""What a user without root is told on a machine that has none of the packages."""

import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest

from live_jobs import NOBODY
from support.paths import ROOT, tool

pytestmark = pytest.mark.soak


@pytest.mark.parametrize(("target", "own"), [("demo", "python3"), ("dist", "patchelf"), ("test", "chromium")])
def test_one_command_installs_all_that_a_target_needs(target, own, start):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        shutil.copy(ROOT / "Makefile", folder)
        shutil.copytree(ROOT / "scripts", folder / "scripts")
        for program in ("apt-get", "bash", "dirname", "dpkg-query"):
            (folder / program).symlink_to(tool(program))
        user = {"user": NOBODY} if os.geteuid() == 0 else {}
        make = start(tool("make"), target, cwd=folder, env={"PATH": folder, "DPKG_ADMINDIR": folder}, **user)
        assert make.wait() != 0
    (packages,) = re.findall(r"apt-get update && apt-get install (.*)", make.stderr)
    assert {"gcc", "npm", own} <= set(packages.split())
