"""Two agents whose clocks are wrong record a real two-rank PyTorch job."""

import json
import signal
from pathlib import Path

import pytest

from clusters import Capture
from fleets import preloading, running
from support.gputap import finish
from support.paths import dependency, needs_root
from support.waiting import wait_for

SECOND_NS = 10**9
# How far each one's wall clock and monotonic clock are ahead.
SKEWS_S = {"a": (3600, 0), "b": (50, 90000)}

pytestmark = needs_root


def start_skewed_agent(fleet, node):
    wall_s, monotonic_s = SKEWS_S[node]
    env = {**preloading("wrong_clock"), "WALL_CLOCK_AHEAD_S": wall_s}
    return fleet.start_agent(node, wrapper=("unshare", "--time", f"--monotonic={monotonic_s}"), env=env)


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    job = dependency("torch/bin/python"), Path(__file__).with_name("counted_ranks.py")
    with running(tmp_path_factory.mktemp("fleet")) as fleet:
        fleet.ranks = {
            node: fleet.run(
                *job,
                fleet.folder / "meeting",
                env={"RANK": rank, "WORLD_SIZE": 2, "GLOO_SOCKET_IFNAME": "lo"},
            )
            for rank, node in enumerate(SKEWS_S)
        }
        fleet.agents = {node: start_skewed_agent(fleet, node) for node in SKEWS_S}
        fleet.targets = [{"instance": node, "pids": [rank.pid]} for node, rank in fleet.ranks.items()]
        for node in SKEWS_S:
            fleet.ranks[node].wait_for_line("step", 2)
            fleet.agents[node].wait_until(
                lambda node=node: "connected" in fleet.agents[node].stderr, "it connected"
            )
        yield fleet
        for agent in fleet.agents.values():
            agent.signal(signal.SIGTERM)
            finish(agent)


def capture_with_a_late_node(fleet, **settings):
    """b attaches only once a is armed and the job has gone on."""
    fleet.agents["b"].signal(signal.SIGSTOP)
    try:
        capture = Capture(fleet, fleet.targets, settings=settings)
        capture.wait_for_node("a", "armed")
        fleet.ranks["a"].wait_for_line("step", len(fleet.ranks["a"].lines("step")) + 2)
    finally:
        fleet.agents["b"].signal(signal.SIGCONT)
    return capture, capture.report()


def step_numbers(fleet, process):
    """The job's own numbers of a process's steps, found by their losses."""
    printed = [line.split() for line in fleet.ranks[process["host"]].lines("step")]
    losses = [step["loss"] for step in process["steps"]]
    return [int(number) for loss in losses for number, text in printed if abs(float(text) - loss) < 0.01]


def test_by_steps_every_rank_holds_the_same_iterations_under_the_same_numbers(fleet):
    _, report = capture_with_a_late_node(fleet, steps=4)
    first, second = report["processes"]
    assert [(each["host"], each["rank"]) for each in report["processes"]] == [("a", 0), ("b", 1)]
    assert not any("common start" in warning for warning in report["warnings"])
    numbers = step_numbers(fleet, first)
    assert numbers == step_numbers(fleet, second) == list(range(numbers[0], numbers[0] + 4))
    assert [step["index"] for step in first["steps"]] == [step["index"] for step in second["steps"]]
    assert [rank["matched"] for rank in report["collectives"]["ranks"]] == [4, 4]


def test_by_time_both_hold_the_same_window_on_clocks_that_are_set_right(fleet):
    capture, report = capture_with_a_late_node(fleet, duration_ms=1000)
    info = fleet.get(f"/profiles/{capture.id}/info")
    assert info["hosts"] == report["hosts"] and [host["name"] for host in info["hosts"]] == ["a", "b"]
    # Reading two clocks takes a moment, too.
    slack_ns = sum(host["clock_uncertainty_ns"] for host in info["hosts"]) + SECOND_NS // 100
    for host in info["hosts"]:
        assert host["clock_uncertainty_ns"] > 0
        assert abs(host["clock_offset_ns"] + SKEWS_S[host["name"]][0] * SECOND_NS) <= slack_ns

    # The agents share a kernel, so the true distance between their stored times is known.
    a, b = report["processes"]
    assert a["end_ns"] - a["start_ns"] >= SECOND_NS - slack_ns
    for key in ("start_ns", "end_ns"):
        assert abs(b[key] - a[key] - SKEWS_S["b"][1] * SECOND_NS) <= slack_ns
    assert (
        info["shares_clock"]
        and abs(info["processes"][0]["start_ns"] - info["processes"][1]["start_ns"]) < SECOND_NS / 4
    )
    # No step that the window cut in two passes for a quick one.
    for each in (a, b):
        for step in each["steps"]:
            assert each["start_ns"] < step["start_ns"] < each["end_ns"] - step["duration_ns"]
    assert (
        "are lined up with the server's to within ±"
        in fleet.ask(f"/profiles/{capture.id}/report.txt").body.decode()
    )
    wait_for(lambda: not list(fleet.folder.glob("agent-*/agent-captures/*/")), "the agents to clean up")


def test_a_capture_that_fills_its_share_of_the_disk_ends_early_and_is_kept(fleet):
    agent = fleet.start_agent("small", "--max-disk", "64K")
    agent.wait_until(lambda: "connected" in agent.stderr, "it connected")
    targets = [{"instance": "small", "pids": [fleet.ranks["a"].pid]}]
    report = Capture(fleet, targets, settings={"duration_ms": 600_000}).report()
    assert "the rows of small passed 32.0 KiB" in json.dumps(report["warnings"])
    assert report["processes"][0]["top_python"]
