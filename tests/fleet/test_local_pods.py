"""`record --pod` and `--container`, on runc's containers in cgroups as a kubelet names them."""

import contextlib

import pytest

from clusters import Capture
from kube_node import CGROUPFS, SYSTEMD, Node, job_pod
from support.paths import needs_root

pytestmark = needs_root

UNDER_A_SHELL = ("sh", "-c", "python3 /tests/live/jobs/worker.py; exit")
FIRST_ID, SECOND_ID, SLEEPER_ID = "abc1" + "0" * 60, "abc2" + "0" * 60, "d" * 64


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    """ml/trainer-0 has two containers. The other pods have its name or its namespace."""
    with contextlib.closing(Node("node", tmp_path_factory.mktemp("node"))) as node:
        node.trainer = job_pod("trainer-0")
        node.first = node.run(node.trainer, SYSTEMD, FIRST_ID)
        node.second = node.run(node.trainer, SYSTEMD, SECOND_ID)
        node.namesake = node.run(job_pod("trainer-0", "other", UNDER_A_SHELL), CGROUPFS, "e" * 64)
        node.idle = job_pod("sleeper", command=("sleep", "1000"))
        node.sleeper = node.run(node.idle, CGROUPFS, SLEEPER_ID)
        for job in (node.first, node.second, node.namesake):
            job.wait_for_line("ready")
        yield node


@pytest.fixture
def record(node, gputap):
    return lambda *target, only="python": gputap.record(*target, "--only", only, wrapper=node.enter)


@pytest.fixture
def refusal(node, gputap):
    return lambda *target: gputap.begin(*target, duration="1ms", wrapper=node.enter).failure()


def test_a_pod_is_all_its_containers_and_no_other_pod(node, record, gputap):
    report = record("--pod", "ml/trainer-0", only="python,kernels")
    assert all("uses no GPU" in process["sources"]["kernels"]["reason"] for process in report["processes"])
    assert gputap.query(report.folder, "SELECT pid, pod, container FROM processes ORDER BY container") == [
        {"pid": job.node_pid, "pod": "ml/trainer-0", "container": job.id} for job in (node.first, node.second)
    ]
    assert report.by_pid[node.first.node_pid]["pod"] == "ml/trainer-0"
    assert "ml/trainer-0" in gputap.run("report", report.folder).stdout
    assert node.first.ask("6 * 7", "value") == "42"


def test_a_shell_is_left_out_beside_python_but_a_lone_program_is_not(node, record):
    assert record("--pod", "other/trainer-0").only["command"] == "python3 /tests/live/jobs/worker.py"
    assert record("--pod", "ml/sleeper", only="metrics").only["pid"] == node.sleeper.node_pid


@pytest.mark.parametrize("name", ["abc2", f"containerd://{SECOND_ID}"])
def test_a_container_is_named_by_the_start_of_its_id(node, record, name):
    assert record("--container", name).only["pid"] == node.second.node_pid


def test_a_wrong_name_is_told_what_would_be_right(refusal):
    assert "did you mean ml/trainer-0" in refusal("--pod", "ml/trainer-1")
    assert "other/trainer-0" in refusal("--pod", "trainer-0")
    assert "kubectl get pod" in refusal("--pod", "kube-system/coredns")
    assert all(part in refusal("--container", "abc") for part in (FIRST_ID, SECOND_ID, "more digits"))
    assert "no process on this node" in refusal("--container", "bc1")
    assert "hexadecimal" in refusal("--container", "")


def test_of_two_pods_with_one_name_the_uid_chooses(node, record, refusal):
    old, new = job_pod("forced"), job_pod("forced")
    jobs = [node.run(pod, container_id=digit * 64) for pod, digit in ((old, "1"), (new, "2"))]
    jobs[1].wait_for_line("ready")
    message = refusal("--pod", "ml/forced")
    assert old["metadata"]["uid"] in message and new["metadata"]["uid"] in message
    assert record("--pod", new["metadata"]["uid"]).only["pid"] == jobs[1].node_pid

    for folder in node.pod_logs.glob("ml_forced_*"):
        folder.rmdir()
    assert "/var/log/pods does not name every pod" in refusal("--pod", "ml/forced")
    for job in jobs:
        node.stop(job)


def test_an_agent_leaves_out_a_pod_with_nothing_to_record_unless_that_is_all(node, start_fleet):
    fleet = start_fleet()
    agent = fleet.start_agent("a", wrapper=(*node.enter, "setpriv", "--pdeathsig=KILL"))
    agent.wait_until(lambda: "connected" in agent.stderr, "it connected")
    idle, trainer, gone = node.idle["metadata"]["uid"], node.trainer["metadata"]["uid"], "0" * 32

    def begin(*pods):
        settings = {"sources": ["python"], "duration_ms": 50}
        return Capture(fleet, [{"instance": "a", "pods": pods}], settings=settings)

    report = begin(idle, trainer, gone).report()
    assert [process["pod"] for process in report["processes"]] == ["ml/trainer-0"] * 2
    for warning, uid in zip(report["warnings"], (idle, gone), strict=True):
        assert "left out" in warning and uid in warning
    assert "records no other" in begin(idle).wait_for_state("failed")["error"]


def test_ps_names_the_pods(node, gputap):
    rows = [line.split() for line in gputap.run("ps", wrapper=node.enter).stdout.splitlines()[1:]]
    assert sorted(row[2] for row in rows) == ["ml/trainer-0", "ml/trainer-0", "other/trainer-0"]


@pytest.mark.parametrize("targets", [("--pod", "a/b", "--all-gpu"), ("--container", "a", "--container", "b")])
def test_two_targets_are_wrong_usage(node, gputap, targets):
    assert (
        " one "
        in gputap.run("record", *targets, "-o", gputap.new_folder(), status=2, wrapper=node.enter).stderr
    )
