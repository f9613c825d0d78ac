"""SIGKILL of the server, and of an agent, at each stage of a capture."""

import contextlib
import os
import signal
import sqlite3

import pytest

from clusters import NODES, STEP_AT, USUAL_PACE_S, running_cluster
from support import proc
from support.gputap import Report, finish
from support.paths import GPUTAP
from support.waiting import wait_for

STEPS = 6
# Leaves seconds to hold the job, between the common start and the last step.
SLOW_PACE_S = 0.7


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with running_cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.reports = {}
        yield cluster


@pytest.fixture(autouse=True)
def nothing_is_lost_or_harmed(cluster):
    cluster.wait_until_connected()
    yield
    cluster.assert_job_unharmed()
    listed = cluster.fleet.get("/captures")["captures"]
    assert {capture["id"] for capture in listed if capture["state"] == "done"} >= set(cluster.reports)
    for capture_id, report in list(cluster.reports.items())[-2:]:
        assert cluster.fleet.get(f"/profiles/{capture_id}/report") == report


def wait_until_stopped(pids):
    """Gives the one that has."""
    return wait_for(lambda: next((pid for pid in pids() if proc.state(pid) == "T"), None), "the snag")


# Each of these begins a capture, and holds it at a stage for as long as the context lasts.


@contextlib.contextmanager
def starting(cluster):
    with cluster.suspended("a"), cluster.suspended("b"):
        yield cluster.begin(steps=STEPS)


@contextlib.contextmanager
def armed(cluster):
    with cluster.suspended("b"):
        capture = cluster.begin(steps=STEPS)
        capture.wait_for_node("a", "armed")
        yield capture


@contextlib.contextmanager
def recording(cluster):
    cluster.set_pace(SLOW_PACE_S)
    capture = cluster.begin(steps=STEPS)
    for node in NODES:
        capture.wait_for_node(node, "recording")
    cluster.set_pace(0)
    yield capture
    cluster.set_pace(USUAL_PACE_S)


@contextlib.contextmanager
def analysing(cluster):
    cluster.snag("a", "before", ".parquet")
    capture = cluster.begin(steps=STEPS)
    recorder = wait_until_stopped(lambda: proc.children(cluster.agents["a"].pid))
    agent = cluster.agents["a"]
    capture.wait_for_node("a", "analysing")
    capture.wait_for_node("b", "done")
    yield capture
    if agent.status is None:
        os.kill(recorder, signal.SIGCONT)


def in_server(when, path_text):
    @contextlib.contextmanager
    def hold(cluster):
        cluster.snag("server", when, path_text)
        capture, server = cluster.begin(steps=STEPS), cluster.fleet.child
        wait_until_stopped(lambda: [server.pid])
        yield capture
        server.signal(signal.SIGCONT)

    return hold


STAGES = {
    "starting": starting,
    "armed": armed,
    "recording": recording,
    "analysing": analysing,
    "uploading": in_server("before", ".tar"),
    "uploaded": in_server("after", ".tar"),
    "merging": in_server("before", "record.json"),
    "merged": in_server("after", "record.json"),
}


def warnings_of_whole(cluster, capture):
    """Checks that both nodes have all the steps, and the same."""
    report = cluster.reports[capture.id] = capture.report()
    first, second = map(cluster.step_numbers, report["processes"])
    assert first == second == list(range(first[0], first[0] + STEPS))
    return report["warnings"]


@pytest.mark.parametrize("stage", STAGES)
def test_a_killed_server_goes_on_with_the_capture(cluster, stage):
    fleet = cluster.fleet
    with STAGES[stage](cluster) as capture:
        fleet.kill()
        fleet.start()
        seen = fleet.ask(f"/profiles/{capture.id}/report")
    assert warnings_of_whole(cluster, capture) == []
    assert seen.status == 404 or seen.json == cluster.reports[capture.id]


@pytest.mark.parametrize("stage", [stage for stage in STAGES if stage not in ("recording", "merged")])
def test_a_killed_agent_goes_on_with_the_capture(cluster, stage):
    with STAGES[stage](cluster) as capture:
        cluster.kill_agent("a")
        proc.assert_let_go(cluster.ranks["a"].pid)
        cluster.start_agent("a")
    warnings = warnings_of_whole(cluster, capture)
    assert ["made from its spool" in text for text in warnings] == ([True] if stage == "analysing" else [])


def test_an_agent_killed_while_it_records_is_named_as_missing(cluster):
    with recording(cluster) as capture:
        cluster.kill_agent("a")
        proc.assert_let_go(cluster.ranks["a"].pid)
        cluster.start_agent("a")
    report = cluster.reports[capture.id] = capture.report()
    (process,), (warning,) = report["processes"], report["warnings"]
    assert (process["host"], len(process["steps"])) == ("b", STEPS)
    assert warning.startswith("node a is missing") and "restarted" in warning


def test_the_rest_go_on_without_an_agent_that_never_comes_back(cluster):
    with cluster.suspended("a"):
        capture = cluster.begin(steps=STEPS, node_timeout_ms=4000)
        cluster.kill_agent("a")
    report = capture.report()
    cluster.start_agent("a")
    assert [process["host"] for process in report["processes"]] == ["b"]
    assert report["warnings"][0].startswith("node a is missing: its agent did not answer for 4.00 s")


def test_a_capture_does_not_start_a_day_late(cluster):
    with starting(cluster) as capture:
        cluster.fleet.kill()
        path = cluster.fleet.state / "catalogue.sqlite"
        with contextlib.closing(sqlite3.connect(path)) as file, file:
            file.execute("UPDATE captures SET created_s = created_s - 86400 WHERE id = ?", [capture.id])
        cluster.fleet.start()
        assert "down for too long" in capture.wait_for_state("failed")["error"]


def test_a_cancel_outlasts_a_kill(cluster):
    with armed(cluster) as capture:
        capture.cancel()
        cluster.fleet.kill()
        cluster.fleet.start()
    assert capture.look()["state"] == "cancelled"


def test_record_waits_for_a_server_that_is_stopped_and_started(cluster):
    fleet = cluster.fleet
    with cluster.suspended("b"):
        child = fleet.run(
            *(GPUTAP, "record", "--server", fleet.url, "--json", "--steps", STEPS, "--step-at", STEP_AT),
            *(f"--instance={node}:{cluster.ranks[node].pid}" for node in NODES),
            env={"GPUTAP_TOKEN": fleet.token},
        )
        child.wait_until(lambda: "Starting" in child.stderr, "the capture had begun")
        fleet.stop()
        child.wait_until(lambda: "waiting for it" in child.stderr, "it missed the server")
        fleet.start()
    assert list(Report(finish(child).stdout, None).by_pid) == [rank.pid for rank in cluster.ranks.values()]
