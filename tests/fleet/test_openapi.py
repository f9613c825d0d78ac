"""The OpenAPI file says what the server does."""

import json
import re
import sys
from urllib.parse import parse_qsl, urlsplit

import pytest

from fleets import Fleet
from parts import sha256
from schemas import OPERATIONS, SPEC, assert_valid
from support.paths import needs_root
from support.traces import ORIGIN_US, PID, Trace
from support.waiting import wait_for

# test_kubernetes.py checks these, as it has an API server.
NEED_KUBERNETES = {("GET", "/pods"), ("POST", "/kubernetes/login")}
VIEWS = {
    "processes/0/inputs": {"operator": "aten::mm"},
    "processes/0/flame": {"kind": "gpu", "limit": 10},
    "processes/0/memory/block": {"block": 0},
    "processes/0/steps/compare": {"step": 1, "against": 0},
    "timeline/tracks": {"process": 0},
    "timeline/tile": {"level": 14, "index": 0, "tracks": "0.gpu,0.steps"},
    "timeline/event": {"track": "0.gpu", "event": 0},
    "timeline/search": {"text": "gemm"},
    "timeline/totals": {"start_ns": 0, "end_ns": 10**7, "tracks": "0.gpu"},
}


class CheckedFleet(Fleet):
    """Holds each request that succeeds, and each reply, against the file."""

    def start(self):
        self.succeeded = set()
        return super().start()

    def send(self, method, target, headers, body=None):
        reply, url = super().send(method, target, headers, body), urlsplit(target)
        if reply.status != 200:
            assert_valid(SPEC["components"]["schemas"]["Error"], reply.json)
            return reply
        (key,) = (
            key
            for key in OPERATIONS
            if key[0] == method and re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", "/api/v1" + key[1]), url.path)
        )
        operation, given = OPERATIONS[key], dict(parse_qsl(url.query)).keys()
        parameters = {each["name"]: each.get("required") for each in operation.get("parameters", [])}
        assert set(filter(parameters.get, parameters)) <= given <= parameters.keys(), key
        assert ("requestBody" in operation) == (body is not None), key
        if sent := operation.get("requestBody", {"content": {}})["content"].get("application/json"):
            assert_valid(sent["schema"], json.loads(body))
        content_type = reply.headers.get_content_type()
        described = operation["responses"]["200"]["content"][content_type]
        if content_type == "application/json":
            assert_valid(described["schema"], reply.json)
        self.succeeded.add(key)
        return reply


@pytest.fixture
def fleet(tmp_path):
    checked = CheckedFleet(tmp_path)
    try:
        yield checked.start()
        checked.stop()
    finally:
        checked.end()


def training_trace(folder):
    trace = Trace(distributedInfo={"rank": 0, "world_size": 1})
    for step in range(3):
        start = 1000 * step
        trace.annotation(f"ProfilerStep#{step}", start, 1000)
        trace.python("model.py(3): forward", start + 30, 60)
        trace.operator("aten::mm", start + 35, 10)
        trace.kernel("gemm", start + 100, 300, launched=start + 40)
    block = {"Device Type": 1, "Device Id": 0, "Addr": 512, "Bytes": 512}
    trace.events.append(
        {"ph": "i", "name": "[memory]", "ts": ORIGIN_US + 36, "pid": PID, "tid": PID, "args": block}
    )
    return trace.save(folder / "trace.json").read_bytes()


def test_the_file_has_the_routes_and_roles_of_the_server(fleet):
    assert fleet.get("/openapi.json") == SPEC
    described = {
        (method, "/api/v1" + path): operation["security"][0]["token"][0] if operation["security"] else "none"
        for (method, path), operation in OPERATIONS.items()
    }
    assert {(row["method"], row["path"]): row["role"] for row in fleet.get("/routes")["routes"]} == described
    assert len({operation["operationId"] for operation in OPERATIONS.values()}) == len(OPERATIONS)


def record_as_a_node(fleet, part):
    """The agent's side of a capture, with a part that is ready."""
    token = fleet.mint("agent", "node")

    def tell(route, method, body=None, **parameters):
        return fleet.get(f"/agent{route}", method=method, body=body, token=token, **parameters)

    tell("/poll", "POST", {"revision": 0, "host": "host", "version": "1", "run": "a"})
    tell("/clock", "GET")
    tell(
        "/inventory",
        "PUT",
        {"cards": [{"name": "H100", "uuid": None, "memory_total_bytes": 2, "memory_used_bytes": 1}]},
    )
    wish = {
        "name": "a",
        "targets": [{"instance": "node", "pids": [1]}],
        "settings": {"preset": "light", "steps": 2},
    }
    cancelled = fleet.get("/captures", method="POST", body=wish)["id"]
    fleet.get(f"/captures/{cancelled}/cancel", method="POST")
    wait_for(lambda: not fleet.get("/nodes")["nodes"][0]["capture"], "the node to be free")
    job = {"key": "a", "pids": [1], "has_other_nodes": False, "is_busy": False, "resting": {"stall": False}}
    tell("/watched", "PUT", {"jobs": [job]})
    alarm = {"job": "a", "trigger": "stall", "reason": "it stands", "settings": {"duration_ms": 1}}
    capture = tell("/alarms", "POST", alarm)["id"]
    tell(f"/captures/{capture}/progress", "PUT", {"state": "armed", "clock_uncertainty_ns": 5})
    wait_for(lambda: tell("/poll", "POST", {"run": "a"})["captures"][0]["start"], "the start")
    tell(f"/captures/{capture}/part", "POST", bytes=len(part), sha256=sha256(part))
    tell(f"/captures/{capture}/part", "PUT", part, offset=0, sha256=sha256(part))
    wait_for(
        lambda: tell(f"/captures/{capture}/part", "POST", bytes=len(part), sha256=sha256(part))["is_stored"],
        "the part",
    )
    wait_for(lambda: fleet.get(f"/captures/{capture}")["state"] == "done", "the profile")
    tell(f"/captures/{capture}/minute-before", "POST")
    return capture


@needs_root
def test_real_requests_and_replies_of_every_route_fit_the_file(inside, fleet, start_job, tmp_path):
    start_job(*inside, sys.executable, "-uc", "print('ready'); input()")
    fleet.start_agent("real", wrapper=inside)
    fleet.get(f"/uploads/{fleet.get('/uploads', method='POST', bytes=1)['id']}", method="DELETE")
    uploaded = fleet.profile = fleet.upload({"trace.json": training_trace(tmp_path)})["profile"]
    fleet.profile = record_as_a_node(fleet, fleet.ask("archive").body)
    wait_for(lambda: (node := fleet.ask("/nodes/real")).status == 200 and node.json["processes"], "the job")
    fleet.get("sql", method="POST", body="SELECT 1, NULL")
    fleet.ask("sql", method="POST", body="SELECT 1", format="csv")
    for method, path in sorted(OPERATIONS.keys() - fleet.succeeded - NEED_KUBERNETES):
        if method == "GET":
            route = path.removeprefix("/profiles/{profile}/").replace("{process}", "0")
            assert fleet.ask(route, **VIEWS.get(route, {})).status == 200, route
    fleet.get(f"/captures/{uploaded}", method="DELETE")
    assert OPERATIONS.keys() - fleet.succeeded == NEED_KUBERNETES

    actions = {entry["action"] for entry in fleet.get("/audit")["entries"]}
    assert actions >= {"token.create", "capture.start", "capture.cancel", "capture.delete", "capture.upload"}
    assert fleet.get("/audit", q="capture.delete")["entries"][0].items() >= {
        ("name", "first-operator"),
        ("role", "operator"),
        ("address", "127.0.0.1"),
    }
