"""The jobs that can be measured, and how to build and start each."""

import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from harness.errors import BenchError

JOBS_FOLDER = Path(__file__).resolve().parent.parent / "jobs"
TOOL_DEADLINE_S = 120
DECODING_STEP = "decoding:Decoding.step"
PRESETS = ("light", "default", "full")
SOURCES = (
    "kernels",
    "python",
    "steps",
    "metrics",
    "cuda",
    "torch",
    "nvtx",
    "shapes",
    "pycalls",
    "memory",
    "cpu",
    "syscalls",
    "net",
)


@dataclass(frozen=True)
class Workload:
    name: str
    kind: Literal["torch", "native", "python"]
    burst_steps: int = 8
    # The most that a step may cost while recording: a ratio, or what it costs under torch.profiler.
    recording_limit: float | Literal["torch.profiler"] | None = None
    # False where teardown has nothing to win back and a fourth copy would not fit the card.
    compare_teardown: bool = True
    # The same for each of PRESETS, where the cost of each source is measured.
    preset_limits: tuple[float, float, float] | None = None
    memory_limit: float | None = None
    # How many points recording may cost beyond CUPTI's tracing of kernels alone.
    floor_limit: float | None = None
    # What marks a step, where the job is recorded with a budget.
    step_at: str | None = None


GPU_WORKLOADS = (
    Workload(
        "train",
        "torch",
        burst_steps=4,
        recording_limit=1.02,
        compare_teardown=False,
        preset_limits=(1.015, 1.02, 1.05),
        memory_limit=1.02,
    ),
    Workload(
        "eager",
        "torch",
        recording_limit=1.33,
        preset_limits=(1.20, 1.33, 1.60),
        memory_limit=1.15,
        floor_limit=8,
        step_at=DECODING_STEP,
    ),
    Workload("graph", "torch", burst_steps=40, recording_limit="torch.profiler", step_at=DECODING_STEP),
    Workload("threads", "torch"),
    Workload("recapture", "torch", burst_steps=4),
    Workload("native", "native", burst_steps=140),
)
CPU_WORKLOAD = Workload("cpu", "python")
WORKLOADS = {workload.name: workload for workload in (*GPU_WORKLOADS, CPU_WORKLOAD)}


def run_tool(command: Sequence[str | Path]) -> str:
    try:
        result = subprocess.run(command, capture_output=True, text=True, timeout=TOOL_DEADLINE_S, check=False)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise BenchError(f"cannot run {command[0]}: {error}") from error
    if result.returncode:
        raise BenchError(f"{command[0]} exited with status {result.returncode}\n{result.stderr}")
    return result.stdout


def find_gpu() -> str | None:
    """The first card's name and driver."""
    try:
        cards = run_tool(["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"])
    except BenchError:
        return None
    return cards.splitlines()[0].replace(", ", ", driver ") if cards.strip() else None


def job_command(workload: Workload, python: str, on_gpu: bool, scratch: Path) -> list[str]:
    """Builds the job first, if it is not a script."""
    if workload.kind == "python":
        return [python, str(JOBS_FOLDER / "cpu_job.py")]
    if workload.kind == "torch":
        return [
            python,
            str(JOBS_FOLDER / "torch_job.py"),
            workload.name,
            "--device",
            "cuda" if on_gpu else "cpu",
        ]
    program = scratch / "native"
    run_tool([shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc", JOBS_FOLDER / "native.cu", "-o", program])
    return [str(program)]
