"""The results: a Markdown table printed row by row, and the same rows as JSON."""

import json
import sys
import threading
import time
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

from harness.errors import BenchError
from harness.lineup import Role

MIB = 1 << 20
PEERS = (Role.TORCH, Role.TEARDOWN, Role.CONTROL)


@dataclass(frozen=True)
class Row:
    job: str
    measure: str
    gputap: str
    target: str = ""
    # None where there is no target, or the run cannot decide it.
    met: bool | None = None
    # By the value of the peer's Role.
    peers: Mapping[str, str] = field(default_factory=dict)
    # The figures behind the text, unrounded.
    data: Mapping[str, object] = field(default_factory=dict)

    @property
    def verdict(self) -> str:
        if self.met is None:
            return "undecided" if self.target else ""
        return "met" if self.met else "**missed**"


def _print_cells(*cells: str) -> None:
    print("|", " | ".join(cell.replace("|", "\\|") for cell in cells), "|", flush=True)


class Table:
    """Any thread may add to it. Each row rewrites the JSON file, so a run cut short keeps its rows."""

    def __init__(self, machine: str, json_path: Path | None) -> None:
        self.rows: list[Row] = []
        self.failures: list[str] = []
        self._machine = machine
        self._json_path = json_path
        self._started = time.monotonic()
        self._lock = threading.Lock()
        headings = ("job", "measure", "target", "gputap", "result", *(role.value for role in PEERS))
        print(f"{machine}\n")
        _print_cells(*headings)
        _print_cells(*("---" for _ in headings))

    def add(self, row: Row) -> None:
        with self._lock:
            self.rows.append(row)
            peers = (row.peers.get(role.value, "") for role in PEERS)
            _print_cells(row.job, row.measure, row.target, row.gputap, row.verdict, *peers)
            self._save()

    def note(self, text: str) -> None:
        print(f"[{time.monotonic() - self._started:4.0f} s] {text}", file=sys.stderr, flush=True)

    def add_failure(self, job: str, measure: str, error: BenchError) -> None:
        self.note(f"{job}, {measure}: {error.full_text()}")
        self.failures.append(error.full_text())
        self.add(Row(job, measure, f"failed: {error.summary}", met=False))

    def add_peer_failure(self, job: str, role: Role, error: BenchError) -> None:
        """A result about the peer, and no failure of gputap's."""
        self.note(error.full_text())
        self.add(Row(job, "peer failed", "", peers={role.value: error.summary}))

    @contextmanager
    def surviving(self, job: str, measure: str) -> Iterator[None]:
        """Turns a failure into a row, so that the other jobs are still measured."""
        try:
            yield
        except BenchError as error:
            self.add_failure(job, measure, error)
        except Exception as error:
            self.add_failure(job, measure, BenchError(f"{error!r}\n{traceback.format_exc()}"))

    def _save(self) -> None:
        if self._json_path:
            rows = [asdict(row) for row in self.rows]
            results = {"machine": self._machine, "rows": rows, "failures": self.failures}
            self._json_path.write_text(json.dumps(results, indent=1) + "\n")
