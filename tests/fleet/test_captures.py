"""One capture on two nodes, with real agents and a real job: by the API, and by `gputap record --server`."""

import contextlib
import os
import pty
import re
import signal
import time

import pytest

from clusters import NODES, STEP_AT, running_cluster
from support import proc
from support.gputap import Report, finish
from support.waiting import wait_for

NO_PROCESS = 1 << 22
HOUR_MS = 3600_000


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with running_cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture(autouse=True)
def job_is_unharmed(cluster):
    yield
    cluster.assert_job_unharmed()


def hosts_of(report):
    return [process["host"] for process in report["processes"]]


def test_by_time_both_keep_the_same_window_though_one_attaches_late(cluster):
    with cluster.suspended("b"):
        capture = cluster.begin(duration_ms=300)
        assert capture.wait_for_node("a", "armed")["state"] == "starting"
        time.sleep(0.3)
    report, ended = capture.report(), capture.look()
    assert report["warnings"] == ended["warnings"] == []
    first, second = report["processes"]
    assert [(process["pid"], process["rank"]) for process in (first, second)] == [
        (cluster.ranks[node].pid, rank) for rank, node in enumerate(NODES)
    ]
    # The nodes have one clock here, so what they differ by is the error of the alignment.
    assert abs(first["start_ns"] - second["start_ns"]) <= sum(
        node["clock_uncertainty_ns"] for node in ended["nodes"].values()
    )
    assert [process["end_ns"] - process["start_ns"] for process in (first, second)] == [300e6] * 2
    assert (ended["profile"], ended["process_count"]) == (capture.id, 2) and ended["bytes"] > 0
    assert [node["capture"] for node in cluster.fleet.get("/nodes")["nodes"]] == [None, None]


@pytest.mark.parametrize("late", NODES)
def test_by_steps_both_keep_the_same_steps_though_one_attaches_late(cluster, late):
    (early,) = set(NODES) - {late}
    with cluster.suspended(late):
        capture = cluster.begin(steps=4, skip=2)
        capture.wait_for_node(early, "armed")
        job = cluster.ranks[early]
        before = int(job.wait_for_line("began", len(job.lines("began")) + 5).split()[0])
    first, second = map(cluster.step_numbers, capture.report()["processes"])
    assert first == second == list(range(first[0], first[0] + 4)) and first[0] > before + 2


def test_a_node_that_fails_is_named_and_the_report_is_made_from_the_rest(cluster):
    capture = cluster.begin([cluster.targets()[0], {"instance": "b", "pids": [NO_PROCESS]}], duration_ms=100)
    report, ended = capture.report(), capture.look()
    assert hosts_of(report) == ["a"] and ended["failed_count"] == 1
    assert str(NO_PROCESS) in ended["nodes"]["b"]["error"]
    assert report["warnings"] == [f"node b is missing: {ended['nodes']['b']['error']}"]


@pytest.mark.parametrize("stage", ["starting", "recording"])
def test_cancel_lets_go_of_the_job_and_the_next_capture_can_follow_at_once(cluster, stage):
    with cluster.suspended("b") if stage == "starting" else contextlib.nullcontext():
        capture = cluster.begin(duration_ms=HOUR_MS)
        capture.wait_for_node("a", "armed" if stage == "starting" else "recording")
        assert proc.probe_leftovers(cluster.ranks["a"].pid)
        cancelled = capture.cancel()
    assert {cancelled["state"], *(node["state"] for node in cancelled["nodes"])} == {"cancelled"}
    assert hosts_of(cluster.begin(duration_ms=100).report()) == list(NODES)
    assert capture.look()["state"] == "cancelled"
    cluster.fleet.refusal(f"/profiles/{capture.id}/report", 404)


def test_the_history_finds_a_capture_by_its_command_and_delete_removes_it(cluster):
    fleet, capture = cluster.fleet, cluster.begin(cluster.targets()[:1], duration_ms=100)
    capture.report()
    assert fleet.get("/captures", q="LOCKSTEP_job")["captures"][0]["id"] == capture.id
    assert "too late" in fleet.refusal(f"{capture.route}/cancel", 409, method="POST")
    assert list(fleet.state.rglob(capture.id))
    fleet.get(capture.route, method="DELETE")
    fleet.refusal(capture.route, 404)
    fleet.refusal(f"/profiles/{capture.id}/report", 404)
    wait_for(lambda: not any(capture.id in names for _, names, _ in os.walk(fleet.state)), "its files to go")


@pytest.fixture
def record(cluster, gputap):
    """record(*options) starts `record --server` on both ranks."""

    def start(*options, pids=None, **child_options):
        pids = pids or [rank.pid for rank in cluster.ranks.values()]
        return gputap.start(
            *("record", "--server", cluster.fleet.url, "--only", "python,steps", "--step-at", STEP_AT),
            *(f"--instance={node}:{pid}" for node, pid in zip(NODES, pids)),
            *options,
            env={"GPUTAP_TOKEN": cluster.fleet.token},
            **child_options,
        )

    return start


def id_of(child):
    return child.wait_until(lambda: re.search(r"\?id=(\w+)", child.stderr), "it named its capture")[1]


def test_record_prints_the_report_that_a_download_gives_and_its_url(cluster, gputap, record):
    folder = gputap.new_folder()
    child = finish(record("--steps", 3, "--with", "code", "--json", "-o", folder, "--name", "my run"))
    stored = cluster.fleet.get(f"/profiles/{id_of(child)}/report")
    assert Report(child.stdout, folder) == stored == gputap.report(folder)
    assert [len(process["steps"]) for process in stored["processes"]] == [3, 3]
    with_source = gputap.query(folder, "SELECT DISTINCT process FROM source_lines ORDER BY 1")
    assert with_source == [{"process": 0}, {"process": 1}]
    assert child.stderr.endswith(f"Report: {cluster.fleet.url}/#/?profile={id_of(child)}\n")
    assert cluster.fleet.get(f"/captures/{id_of(child)}")["name"] == "my run"
    text = cluster.fleet.ask(f"/profiles/{id_of(child)}/report.txt").body.decode()
    assert text == gputap.run("report", folder).stdout

    count = len(cluster.fleet.get("/captures")["captures"])
    assert str(folder) in finish(record("-o", folder), 1).stderr
    assert len(cluster.fleet.get("/captures")["captures"]) == count


def test_record_warns_of_a_missing_node_and_fails_without_any(cluster, record):
    child = finish(record("-d", "100ms", pids=[cluster.ranks["a"].pid, NO_PROCESS]))
    assert "warning: node b is missing" in child.stderr and "\033" not in child.stderr + child.stdout
    assert "iteration" in child.stdout and "is missing" not in child.stdout
    assert "node b is missing" in cluster.fleet.ask(f"/profiles/{id_of(child)}/report.txt").body.decode()
    child = finish(record("--json", pids=[NO_PROCESS] * 2), 1)
    assert child.stdout == "" and re.search(f"nothing was recorded.*{NO_PROCESS}", child.stderr)


def test_on_a_terminal_record_shows_each_node_and_ctrl_c_cancels(cluster, record):
    screen, terminal = pty.openpty()
    with open(screen, "rb", buffering=0) as output:
        with open(terminal, "wb") as far_end:
            child = record("-d", "1h", stderr=far_end)
        shown = b""
        while not all(re.search(f"  {node}  recording (█|░){{20}}".encode(), shown) for node in NODES):
            shown += output.read(4096)
        child.signal(signal.SIGINT)
        while b"was cancelled" not in shown:
            shown += output.read(4096)
    assert child.wait() == 1 and child.stdout == ""
    assert cluster.fleet.get("/captures", limit=1)["captures"][0]["state"] == "cancelled"


@pytest.mark.parametrize(
    ("options", "fix"),
    [
        (["--instance", "a"], "--server URL"),
        (["--server", "URL"], "say what to record"),
        (["--server", "URL", "--token", "secret"], "--token-file or"),
        (["--server", "URL", "-p", "1"], "--instance ID:PID"),
        (["--server", "URL", "--instance", "a:x"], "not a pid"),
        (["--server", "URL", "--instance", "a/b"], "ID:PID,PID"),
        (["--server", "URL", "--pod", "name"], "NAMESPACE/NAME"),
        (["--server", "URL", "--selector", "a=b"], "go together"),
        (["--server", "URL", "--instance", "a", "--cupti", "/lib.so"], "no path"),
        (["--server", "URL", "--instance", "a", "--steps", "2", "-d", "1s"], "either"),
    ],
)
def test_wrong_usage_of_record_names_the_fix(gputap, options, fix):
    assert fix in gputap.run("record", *options, status=2).stderr
