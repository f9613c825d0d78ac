"""A server, two agents named a and b, and a job with a rank for each."""

import contextlib
import signal
import socket
import sys
from pathlib import Path

from fleets import preloading, running
from support import proc
from support.gputap import SANITIZER_REPORT
from support.waiting import wait_for

NODES = ("a", "b")
ENDED = ("done", "failed", "cancelled")
STEP_AT = "__main__:iteration"
USUAL_PACE_S = 0.05


class Capture:
    def __init__(self, fleet, targets, **body):
        self.fleet = fleet
        self.id = fleet.get("/captures", method="POST", body={"targets": targets, **body})["id"]
        self.route = f"/captures/{self.id}"

    def look(self):
        """With its nodes by instance."""
        found = self.fleet.get(self.route)
        return {**found, "nodes": {node["instance"]: node for node in found["nodes"]}}

    def wait_until(self, condition, what):
        def holds():
            found = self.look()
            assert condition(found) or found["state"] not in ENDED, f"it ended before {what}: {found}"
            return condition(found) and found

        return wait_for(holds, what)

    def wait_for_state(self, state):
        return self.wait_until(lambda found: found["state"] == state, f"it was {state}")

    def wait_for_node(self, instance, state):
        return self.wait_until(
            lambda found: found["nodes"][instance]["state"] == state, f"{instance} {state}"
        )

    def report(self):
        self.wait_for_state("done")
        return self.fleet.get(f"/profiles/{self.id}/report")

    def cancel(self):
        return self.fleet.get(f"{self.route}/cancel", method="POST")


def snag_environment(folder, name):
    return {**preloading("snag"), "SNAG": folder / f"snag-{name}"}


class Cluster:
    def __init__(self, fleet):
        self.fleet, self.agents, self.ranks = fleet, {}, {}
        self.set_pace(USUAL_PACE_S)
        for rank, (node, end) in enumerate(zip(NODES, socket.socketpair())):
            with end:
                self.ranks[node] = fleet.run(
                    *(sys.executable, Path(__file__).with_name("lockstep_job.py")),
                    *(end.fileno(), fleet.folder / "pace"),
                    env={"RANK": rank, "WORLD_SIZE": len(NODES)},
                    pass_fds=[end.fileno()],
                )
            self.start_agent(node)
        self.assert_job_unharmed()
        self.wait_until_connected()

    def set_pace(self, seconds):
        draft = self.fleet.folder / "pace.draft"
        draft.write_text(str(seconds))
        draft.rename(draft.with_suffix(""))

    def start_agent(self, node):
        self.agents[node] = self.fleet.start_agent(node, env=snag_environment(self.fleet.folder, node))

    def kill_agent(self, node):
        agent = self.agents[node]
        recorders = proc.children(agent.pid)
        agent.signal(signal.SIGKILL)
        agent.wait()
        assert not SANITIZER_REPORT.search(agent.stderr), agent.stderr
        wait_for(lambda: all(proc.state(pid) in (None, "Z") for pid in recorders), "its recorder to end too")

    def wait_until_connected(self):
        def connected():
            return {node["instance"] for node in self.fleet.get("/nodes")["nodes"] if node["is_connected"]}

        wait_for(lambda: connected() >= set(NODES), "both agents to connect")

    @contextlib.contextmanager
    def suspended(self, node):
        agent = self.agents[node]
        agent.signal(signal.SIGSTOP)
        try:
            yield
        finally:
            agent.signal(signal.SIGCONT)

    def snag(self, name, when, path_text):
        """Has the server, or a node's recorder, stop "before" or "after" a rename: see snag.c."""
        (self.fleet.folder / f"snag-{name}.{when}").write_text(path_text)

    def targets(self):
        return [{"instance": node, "pids": [rank.pid]} for node, rank in self.ranks.items()]

    def begin(self, targets=None, node_timeout_ms=30000, **settings):
        settings = {"sources": ["python", "steps"], "step_at": STEP_AT, **settings}
        return Capture(
            self.fleet, targets or self.targets(), settings=settings, node_timeout_ms=node_timeout_ms
        )

    def step_numbers(self, process):
        """The job's own numbers of the steps that a process of a report has."""
        begun = [[int(word) for word in line.split()] for line in self.ranks[process["host"]].lines("began")]
        return [
            number
            for step in process["steps"]
            for number, ns in begun
            if 0 <= ns - step["start_ns"] < step["duration_ns"]
        ]

    def assert_job_unharmed(self):
        """It checks its own results, so it is enough that it goes on."""
        for rank in self.ranks.values():
            proc.assert_let_go(rank.pid)
            rank.wait_for_line("began", len(rank.lines("began")) + 1)


@contextlib.contextmanager
def running_cluster(folder):
    with running(folder, env=snag_environment(folder, "server")) as fleet:
        cluster = Cluster(fleet)
        yield cluster
        for agent in cluster.agents.values():
            assert agent.status is None and not SANITIZER_REPORT.search(agent.stderr), agent
