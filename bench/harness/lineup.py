"""The copies of one workload that are compared: each meets one profiler, or none, in its whole life."""

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from enum import Enum
from pathlib import Path

from harness.errors import BenchError
from harness.job import Job
from harness.workloads import Workload, job_command


class Role(Enum):
    GPUTAP = "gputap"
    CONTROL = "control"
    TORCH = "torch.profiler"
    TEARDOWN = "TEARDOWN_CUPTI=1"


class Lineup:
    def __init__(self, workload: Workload, python: str, has_gpu: bool, scratch: Path) -> None:
        self.workload = workload
        self.name = workload.name
        self.on_gpu = has_gpu and workload.kind != "python"
        self.jobs: dict[Role, Job] = {}
        self.start_failures: dict[Role, BenchError] = {}
        self.untouched_ratios: list[float] = []  # of gputap's copy to the control
        self._python = python
        self._scratch = scratch
        self._command: list[str] = []

    def start(self, wanted: Collection[Role]) -> None:
        """Starts the copies side by side and leaves them paused. Only gputap's copy is indispensable."""
        self._command = job_command(self.workload, self._python, self.on_gpu, self._scratch)
        roles = [role for role in Role if role in wanted and self._can_play(role)]
        with ThreadPoolExecutor(len(roles)) as pool:
            list(pool.map(self._start_noting_failure, roles))
        if Role.GPUTAP in self.start_failures:
            raise self.start_failures[Role.GPUTAP]

    def job(self, role: Role) -> Job:
        """A copy that an earlier measurement lost, and reported, is replaced."""
        if role in self.start_failures:
            raise self.start_failures[role]
        if self.jobs[role].lost:
            self._start(role)
        return self.jobs[role]

    def _can_play(self, role: Role) -> bool:
        if role is Role.TEARDOWN:
            return self.workload.kind == "torch" and self.workload.compare_teardown and self.on_gpu
        return role is not Role.TORCH or self.workload.kind == "torch"

    def _start(self, role: Role) -> None:
        variables = {"TEARDOWN_CUPTI": "1"} if role is Role.TEARDOWN else {}
        self.jobs[role] = Job(f"{self.name} ({role.value})", self._command, variables, self._scratch)
        self.jobs[role].warm_up()

    def _start_noting_failure(self, role: Role) -> None:
        try:
            self._start(role)
        except BenchError as error:
            self.start_failures[role] = error
        except OSError as error:
            self.start_failures[role] = BenchError(f"cannot start {self.name}: {error}")
