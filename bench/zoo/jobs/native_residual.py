"""Builds and becomes native_residual.cu."""

import os
import subprocess
import tempfile
from pathlib import Path

program = Path(os.environ.get("ZOO_FOLDER") or tempfile.mkdtemp(), "solver")
subprocess.run(["nvcc", "-O2", "-arch=native", Path(__file__).with_suffix(".cu"), "-o", program], check=True)
os.execv(program, [program.name])
