"""The routes of nodes and captures. The tests speak for the agents here, to say what no real one would."""

import itertools
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from clusters import Capture
from fleets import running
from support.waiting import wait_for

NUMBERS = itertools.count()


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    with running(tmp_path_factory.mktemp("fleet")) as fleet:
        yield fleet


class Node:
    def __init__(self, fleet):
        self.fleet, self.instance = fleet, f"node-{next(NUMBERS)}"
        self.token = fleet.mint("agent", self.instance)
        self.target = {"instance": self.instance, "pids": [7]}
        self.poll()

    def ask_poll(self, revision=0, run="first"):
        body = {"revision": revision, "run": run, "host": f"{run}-host", "version": "1.2"}
        return self.fleet.ask("/agent/poll", method="POST", body=body, token=self.token)

    def poll(self, revision=0):
        reply = self.ask_poll(revision)
        assert reply.status == 200, reply.body
        return reply.json

    def tell(self, capture, state, **more):
        route = f"/agent/captures/{capture.id}/progress"
        return self.fleet.ask(route, method="PUT", body={"state": state, **more}, token=self.token).status

    def send_inventory(self, **body):
        return self.fleet.ask("/agent/inventory", method="PUT", body=body, token=self.token).status

    def listed(self):
        return next(node for node in self.fleet.get("/nodes")["nodes"] if node["instance"] == self.instance)


def begin(*nodes, **body):
    return Capture(nodes[0].fleet, [node.target for node in nodes], **body)


def test_an_order_ends_a_held_poll_and_holds_all_that_was_asked_of_the_node(fleet):
    node = Node(fleet)
    with ThreadPoolExecutor() as pool:
        held = pool.submit(node.poll, node.poll()["revision"])
        assert node.listed()["is_connected"] and not held.done()
        targets = [node.target, {"instance": node.instance, "pids": [9], "all_gpu": True}]
        capture = Capture(fleet, targets, settings={"preset": "light", "duration_ms": 250})
        (told,) = held.result()["captures"]
    light = fleet.get("/sources")["presets"]["light"]
    assert sorted(light) == ["code", "kernels", "metrics", "python", "steps"]
    assert told == {
        "order": {
            "capture": capture.id,
            "targets": {"pids": [7, 9], "pods": [], "all_gpu": True},
            "settings": {"sources": light, "duration_ms": 250},
        },
        "start": None,
    }
    assert node.listed()["capture"] == capture.id and capture.look()["targets"] == targets


def test_asking_for_a_node_has_its_agent_list_the_processes(fleet):
    node, cards = Node(fleet), [{"name": "H100", "memory_total_bytes": 80}]
    processes = [{"pid": 7, "cards": [0], "command": "<b>python</b>"}]
    first = node.poll()
    assert (first["wants_cards"], first["wants_processes"]) == (True, False)
    with ThreadPoolExecutor() as pool:
        asked = pool.submit(fleet.get, f"/nodes/{node.instance}")
        assert node.poll(first["revision"])["wants_processes"]
        assert node.send_inventory(cards=cards, processes=processes) == 200
        asked.result()
    found = fleet.get(f"/nodes/{node.instance}")
    assert (found["cards"], found["processes"], found["host"]) == (cards, processes, "first-host")
    assert not node.poll()["wants_cards"] and "processes" not in node.listed()
    for bad in ({"cards": 1}, {"processes": [1]}, {"processes": [{"pid": {}}]}, {"cards": cards * 1000}):
        assert node.send_inventory(**bad) == 400
    assert f"did you mean {node.instance}" in fleet.refusal(f"/nodes/{node.instance.upper()}", 404)


def test_the_start_is_the_latest_first_step_of_those_that_have_not_failed(fleet):
    early, late, failing = nodes = [Node(fleet) for _ in range(3)]
    capture, now_ns = begin(*nodes, settings={"steps": 3}), time.time_ns()
    for node, ago_ns in ((failing, 1), (late, 20)):
        assert node.tell(capture, "armed", first_step_unix_ns=str(now_ns - ago_ns)) == 200
    failing.tell(capture, "failed", error="no\033[2J room")
    assert late.poll()["captures"][0]["start"] is None and failing.poll()["captures"] == []
    early.tell(capture, "armed", first_step_unix_ns=str(now_ns - 300))
    for node in (early, late):
        start = wait_for(lambda node=node: node.poll()["captures"][0]["start"], "the start")
        assert start == {"unix_ns": str(now_ns - 20)}
    assert capture.look()["nodes"][failing.instance]["error"] == r"no\x1b[2J room"


def test_nodes_that_never_answer_vanish_or_stall_are_given_up(fleet):
    silent, also_silent, vanishing, stalling = nodes = [Node(fleet) for _ in range(4)]
    failures = fleet.measure("gputap_capture_node_failures_total")
    for node in nodes:
        node.poll()
    capture = begin(*nodes, node_timeout_ms=2000)
    vanishing.tell(capture, "armed")
    wait_for(lambda: stalling.tell(capture, "attaching") == 409, "the deadline for attaching")
    ended = capture.wait_for_state("failed")
    assert ended["error"].startswith("nothing was recorded") and ended["profile"] is None
    for warning, (names, cause) in zip(
        ended["warnings"],
        [
            (f"nodes {silent.instance}, {also_silent.instance} are", "for 2.00 s and never took the order"),
            (f"node {vanishing.instance} is", "for 2.00 s while it was armed"),
            (f"node {stalling.instance} is", "still attaching after 4.00 s"),
        ],
        strict=True,
    ):
        assert warning.startswith(names) and cause in warning
    assert fleet.measure("gputap_capture_node_failures_total") >= failures + 4


def test_a_node_takes_one_capture_at_a_time(fleet):
    busy, free = Node(fleet), Node(fleet)
    capture = begin(busy)
    body = {"targets": [free.target, busy.target]}
    assert f"busy with capture {capture.id}" in fleet.refusal("/captures", 409, method="POST", body=body)
    assert free.poll()["captures"] == []
    assert "cancel it" in fleet.refusal(capture.route, 409, method="DELETE")
    capture.cancel()
    assert begin(free, busy).id == busy.poll()["captures"][0]["order"]["capture"]


def test_an_agent_acts_only_as_itself_and_in_its_own_capture(fleet):
    named, other, idle = Node(fleet), Node(fleet), Node(fleet)
    capture, _ = begin(named), begin(other)
    for node in (other, idle):
        assert node.tell(capture, "failed", instance=named.instance) == 409
    body = {"instance": named.instance, "run": "first"}
    assert named.instance in fleet.refusal("/agent/poll", 403, method="POST", body=body, token=idle.token)
    for state, more in (("done", {}), ("waiting", {}), ("cancelled", {}), (3, {}), ("armed", {"all": -1})):
        assert named.tell(capture, state, **more) == 400
    assert capture.look()["nodes"][named.instance]["state"] == "waiting"


def test_a_second_agent_is_refused_until_the_first_stops_polling(fleet):
    node = Node(fleet)
    with ThreadPoolExecutor() as pool:
        # As to a host that has crashed: the connection stays, and no further poll comes.
        held = pool.submit(node.poll, node.poll()["revision"])
        refused = node.ask_poll(run="second")
        assert refused.status == 409 and "first-host" in refused.json["error"]
        held.result()
    assert "second-host" in node.listed()["conflict"] and node.listed()["host"] == "first-host"
    wait_for(lambda: not node.listed()["is_connected"], "the first to count as gone")
    assert node.ask_poll(run="second").status == 200 and node.listed()["host"] == "second-host"


def test_the_history_is_searched_paged_and_audited(fleet):
    node, cancelled = Node(fleet), fleet.measure('gputap_captures_total{state="cancelled"}')
    ids = []
    for name in ["100% 'odd' ü"] + ["plain"] * 4:
        capture = begin(node, name=name)
        capture.cancel()
        ids.insert(0, capture.id)

    def page(**options):
        found = fleet.get("/captures", **options)
        return [capture["id"] for capture in found["captures"]], found["next"]

    first, after_first = page(q=node.instance, limit=2)
    fleet.get(f"/captures/{first[1]}", method="DELETE")
    rest, end = page(q=node.instance, limit=3, before=after_first)
    assert (first + rest, end) == (ids, None)
    assert page(q="%") == page(q="'ODD' ü") == (ids[-1:], None) and page(q="_") == ([], None)
    fleet.refusal("/captures", before="yesterday")
    fleet.refusal("/captures", limit=0)

    wait_for(lambda: fleet.measure('gputap_captures_total{state="cancelled"}') >= cancelled + 5, "the count")
    entries = [
        entry for entry in fleet.get("/audit")["entries"] if entry["details"].get("capture") == first[1]
    ]
    assert {entry["action"] for entry in entries} == {
        f"capture.{verb}" for verb in ("start", "cancel", "end", "delete")
    }
    assert entries[-1]["details"]["targets"] == [node.target]


@pytest.mark.parametrize(
    ("change", "status", "fix"),
    [
        ({"targets": []}, 400, "not empty"),
        ({"targets": "all"}, 400, "a list"),
        ({"targets": [7]}, 400, "a target is"),
        ({"targets": [{"instance": "../x", "pids": [7]}]}, 400, "id of a node"),
        ({"targets": [{"instance": "elsewhere", "pids": [7]}]}, 404, "gputap agent"),
        ({"targets": [{"namespace": "n"}]}, 400, "a target is"),
        ({"targets": [{"namespace": "n", "pod": "p"}] * 257}, 400, "selector"),
        ({"command": "reboot"}, 400, "command"),
        ({"settings": {"cupti": "/lib.so"}}, 400, "cupti"),
        ({"settings": {"steps": 1, "duration_ms": 1}}, 400, "either"),
        ({"name": "x" * 201}, 400, "shorten"),
        ({"node_timeout_ms": 1}, 400, "from 1000"),
    ],
)
def test_a_bad_request_is_refused_and_leaves_nothing(fleet, idle_node, change, status, fix):
    latest = fleet.get("/captures", limit=1)["captures"]
    body = {"targets": [idle_node.target], **change}
    assert fix in fleet.refusal("/captures", status, method="POST", body=body)
    assert [capture["id"] for capture in fleet.get("/captures", limit=1)["captures"]] == [
        capture["id"] for capture in latest
    ]


def test_targets_that_only_together_are_too_many_for_a_node_are_refused(fleet, idle_node):
    targets = [{**idle_node.target, "pids": list(range(first, first + 513))} for first in (1, 1000)]
    assert "at most 1024" in fleet.refusal("/captures", method="POST", body={"targets": targets})


@pytest.fixture(scope="module")
def idle_node(fleet):
    return Node(fleet)
