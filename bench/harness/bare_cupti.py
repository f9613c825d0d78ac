"""Runs CUPTI in a job with no profiler, through jobs/bare_cupti.c."""

from pathlib import Path

from harness.errors import BenchError
from harness.job import Job
from harness.workloads import JOBS_FOLDER, run_tool


def _helper(job: Job) -> Path:
    library = job.scratch / "bare_cupti.so"
    if not library.exists():
        run_tool(["gcc", "-O2", "-shared", "-fPIC", JOBS_FOLDER / "bare_cupti.c", "-o", library, "-ldl"])
    return library


def _ask(job: Job, command: str) -> None:
    (status,) = job.ask(command)
    if status != "0":
        raise BenchError(f"CUPTI alone failed with error {status}")


def start(job: Job, recorded: Job) -> None:
    """With the CUPTI that gputap has used in `recorded`."""
    if not (cupti := recorded.mapped_library("libcupti.so")):
        raise BenchError("the job has no CUPTI mapped")
    _ask(job, f"cupti {_helper(job)} {cupti}")


def stop(job: Job) -> None:
    _ask(job, f"cupti-stop {_helper(job)}")
