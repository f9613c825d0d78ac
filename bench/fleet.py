"""Measures a server and its agents on this host: a capture on two nodes, then a crowd of real agents.

The table goes to standard output and progress to standard error. A missed target is a result; the exit
status is 1 only if a measurement could not be made. It takes a few minutes, and 1,000 agents need 4 GiB.
"""

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

from imports import MIB, print_cells
from options import ROOT, make_parser

TWO_NODES = ("rank-0", "rank-1")
PATIENCE_S = 300
# The kernel gives no process this id, so the crowd's recorders start and attach to nothing.
NO_PROCESS = 1 << 22


def print_row(what: str, target: str, found: str, met: bool) -> None:
    print_cells(what, target, found, "met" if met else "**missed**")


def wait_for(condition: Callable[[], bool], what: str, interval_s: float = 0.2) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        if time.monotonic() > deadline:
            sys.exit(f"waited {PATIENCE_S} s for {what}")
        time.sleep(interval_s)


def resident_bytes(pid: int) -> int:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")


def cpu_seconds(pid: int) -> float:
    """Of the whole process, threads that have ended included: this is the id of its CPU clock."""
    return time.clock_gettime(~pid << 3 | 2)


class Fleet:
    def __init__(self, gputap: Path, scratch: Path, stack: contextlib.ExitStack) -> None:
        self.gputap, self.scratch, self.stack = gputap, scratch, stack
        self.state = ("--state", str(scratch / "server"))
        self.server = self.start(gputap, "server", *self.state, "--port", "0", "--no-local-agent")
        assert self.server.stdout
        self.url, _, self.token = self.server.stdout.readline().strip().partition("/?token=")
        self.log = scratch / "agents.log"

    def start(self, *command: str | Path, log: IO[str] | None = None, **env: str) -> subprocess.Popen[str]:
        child = subprocess.Popen(
            command, stdout=log or subprocess.PIPE, stderr=log, env={**os.environ, **env}, text=True
        )
        self.stack.enter_context(child)
        self.stack.callback(child.kill)
        return child

    def ask(
        self, route: str, body: object = None, method: str | None = None, token: str | None = None
    ) -> Any:  # noqa: ANN401
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        request = urllib.request.Request(
            f"{self.url}/api/v1{route}",
            data,
            {"Authorization": f"Bearer {token or self.token}"},
            method=method,
        )
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            return json.load(reply)

    def connected(self) -> set[str]:
        return {node["instance"] for node in self.ask("/nodes")["nodes"] if node["is_connected"]}

    def make_agent_tokens(self, names: list[str]) -> list[str]:
        create = [str(self.gputap), "token", "create", *self.state, "--role", "agent"]
        return subprocess.check_output([*create, *(f"--name={name}" for name in names)], text=True).split()

    def start_agents(self, names: list[str]) -> list[int]:
        with self.log.open("a") as log:
            agents = [
                self.start(
                    *(self.gputap, "agent", "--server", self.url, "--instance-id", name),
                    *("--state", self.scratch / name),
                    log=log,
                    GPUTAP_TOKEN=token,
                )
                for name, token in zip(names, self.make_agent_tokens(names), strict=True)
            ]
        wait_for(lambda: self.connected() >= set(names), "the agents to connect")
        return [agent.pid for agent in agents]


def time_capture(fleet: Fleet, pids: list[int]) -> float:
    """Also checks the report, since a quick wrong one is no result."""
    command = [str(fleet.gputap), "record", "--server", fleet.url, "--duration", "5s", "--json"]
    command += [f"--instance={node}:{pid}" for node, pid in zip(TWO_NODES, pids, strict=True)]
    started = time.perf_counter()
    report = json.loads(subprocess.check_output(command, env={**os.environ, "GPUTAP_TOKEN": fleet.token}))
    seconds = time.perf_counter() - started
    ranks = [p["rank"] for p in report["processes"] if p["steps"] and p["sources"]["torch"]["events"]]
    if ranks != [0, 1]:
        sys.exit(f"the report has steps and operators of the ranks {ranks}, not of 0 and 1")
    return seconds


def measure_capture(fleet: Fleet, rounds: int) -> None:
    job = (ROOT / ".deps/torch/bin/python", ROOT / "bench/jobs/data_parallel.py", fleet.scratch / "ranks")
    ranks = [fleet.start(*job, RANK=str(rank), WORLD_SIZE="2", GLOO_SOCKET_IFNAME="lo") for rank in range(2)]
    if not all(rank.stdout and "ready\n" in rank.stdout for rank in ranks):
        sys.exit("the job did not start; `scripts/setup.sh test` installs PyTorch")
    seconds = statistics.median(time_capture(fleet, [rank.pid for rank in ranks]) for _ in range(rounds))
    print_row("Start to report, a 5 s capture on two nodes", "≤ 12 s", f"{seconds:.1f} s", seconds <= 12)
    stored = fleet.ask("/captures?limit=1")["captures"][0]["bytes"]
    print_cells("its profile, for each rank", "", f"{stored / len(ranks) / 1024:.0f} KiB", "")
    for rank in ranks:
        rank.kill()


def measure_rest(fleet: Fleet, agents: list[int], seconds: float) -> float:
    """Gives the server's share of a core."""
    pids = [*agents, fleet.server.pid]
    before = [cpu_seconds(pid) for pid in pids]
    time.sleep(seconds)
    *shares, server_share = (
        (cpu_seconds(pid) - was) / seconds for pid, was in zip(pids, before, strict=True)
    )
    memory, share = max(map(resident_bytes, agents)), max(shares)
    print_row(
        "idle agent, after those captures",
        "≤ 30 MiB, ≤ 0.1 % of a core",
        f"{memory / MIB:.1f} MiB, {100 * share:.4f} %",
        memory <= 30 * MIB and share <= 0.001,
    )
    return server_share


def time_order(fleet: Fleet, names: list[str]) -> tuple[float, float]:
    """Until each agent has logged the order; and the server's CPU time up to the capture's end."""
    targets = [{"instance": name, "pids": [NO_PROCESS]} for name in names]
    with fleet.log.open("rb") as log:
        log.seek(0, os.SEEK_END)
        lines = bytearray()
        cpu_before, started = cpu_seconds(fleet.server.pid), time.perf_counter()
        capture = fleet.ask("/captures", {"targets": targets})["id"]

        def has_reached_all() -> bool:
            lines.extend(log.read())
            return lines.count(f"{capture}: ordered".encode()) >= len(names)

        wait_for(has_reached_all, "the order to reach all", 0.01)
        seconds = time.perf_counter() - started
    wait_for(lambda: fleet.ask("/captures?limit=1")["captures"][0]["state"] == "failed", "the capture's end")
    time.sleep(1)
    return seconds, cpu_seconds(fleet.server.pid) - cpu_before


def measure(fleet: Fleet, options: argparse.Namespace) -> None:
    two_agents = fleet.start_agents(list(TWO_NODES))
    measure_capture(fleet, options.rounds)
    print(f"starting {options.agents} agents", file=sys.stderr)
    names, alone = [f"node-{number}" for number in range(options.agents)], resident_bytes(fleet.server.pid)
    fleet.start_agents(names)
    print(f"resting for {options.rest} s", file=sys.stderr)
    server_share = measure_rest(fleet, two_agents, options.rest)
    times, cpu_times = zip(*(time_order(fleet, names) for _ in range(options.rounds)), strict=True)
    seconds, crowd = statistics.median(times), f"{len(names):,} agents"
    print_row(f"an order reaches {crowd}", "≤ 2 s for 1,000", f"{seconds:.2f} s", seconds <= 2)
    for what, found in (
        ("server's CPU time for that capture", f"{statistics.median(cpu_times):.2f} s"),
        (f"server with {crowd} at rest", f"{100 * server_share:.2f} % of a core"),
        ("server's memory without them", f"{alone / MIB:.0f} MiB"),
        ("and for each agent", f"{(resident_bytes(fleet.server.pid) - alone) / len(names) / 1024:.0f} KiB"),
    ):
        print_cells(what, "", found, "")


def main() -> None:
    parser = make_parser(__doc__, rounds=True)
    add = parser.add_argument
    add("--agents", type=int, choices=range(1, 4097), default=1000, metavar="N", help="default 1000")
    add("--rest", type=float, default=100, metavar="S", help="idle seconds; a poll takes 50 (default 100)")
    options = parser.parse_args()
    print(f"{len(os.sched_getaffinity(0))} CPU cores for all; median of {options.rounds}.\n")
    print_cells("measure", "target", "gputap", "result")
    print_cells(*["---"] * 4)
    with tempfile.TemporaryDirectory(prefix="gputap-bench-") as scratch, contextlib.ExitStack() as stack:
        measure(Fleet(options.gputap, Path(scratch), stack), options)


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as error:
        sys.exit(str(error))
