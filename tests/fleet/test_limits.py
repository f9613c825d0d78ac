"""The server's limits on connections and requests, and that those without a token use up only their own."""

import contextlib
import http.client
import json
import resource
import socket

import pytest

from fleets import preloading, running
from support.waiting import PATIENCE_S, wait_for

# The server's hard limit on open files, and what it makes of that.
FILES, STRANGERS, MEMBERS = 4096, 512, 1536
MEMBERS_NOW, STRANGERS_NOW = 'gputap_connections{token="valid"}', 'gputap_connections{token="none"}'


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard < FILES:
        pytest.skip(f"the hard limit on open files is below {FILES}")
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    with running(tmp_path_factory.mktemp("limits"), wrapper=("prlimit", f"--nofile=1024:{FILES}")) as started:
        yield started


@pytest.fixture
def connect(fleet):
    """connect(text, source) gives a socket that has sent the text. All are gone before the next test."""
    with contextlib.ExitStack() as stack:

        def connect_from(text="", source="127.0.0.1"):
            link = socket.create_connection(("127.0.0.1", fleet.port), PATIENCE_S, (source, 0))
            link.sendall(text.encode())
            return stack.enter_context(link)

        yield connect_from
    wait_for(lambda: (fleet.measure(MEMBERS_NOW), fleet.measure(STRANGERS_NOW)) == (1, 0), "an empty server")


def request(route, token=None, body=None):
    head = f"{'POST' if body else 'GET'} /api/v1{route} HTTP/1.1\r\nHost: test\r\n"
    head += f"Authorization: Bearer {token}\r\n" if token else ""
    return head + (f"Content-Length: {len(body)}\r\n\r\n{body}" if body else "\r\n")


def reply_on(link):
    reply = http.client.HTTPResponse(link)
    reply.begin()
    return reply.status, json.loads(reply.read())


def was_ended(link):
    with contextlib.suppress(ConnectionResetError):
        return link.recv(1) == b""
    return True


def test_a_thousand_agents_stay_connected_while_strangers_come_and_go(fleet, connect):
    names = [f"node{number}" for number in range(1100)]
    agents = []
    for token in fleet.tokens("create", "--role=agent", *(f"--name={name}" for name in names)).lines():
        agents.append(connect(request("/agent/poll", token, '{"revision": 0}')))
        revision = reply_on(agents[-1])[1]["revision"]
        agents[-1].sendall(request("/agent/poll", token, json.dumps({"revision": revision})).encode())
    elsewhere = connect(source="127.0.0.2")
    unfinished = request("/profiles/0/sql", fleet.token, "SELECT 1")
    sending = connect(unfinished[:-1])
    wait_for(
        lambda: fleet.measure(MEMBERS_NOW) == len(agents) + 2, "the token of the unfinished request to count"
    )

    strangers = [connect("GET / HTTP/1.1\r\n" * (number % 2)) for number in range(STRANGERS + 100)]
    assert all(map(was_ended, strangers[:100]))
    assert fleet.measure("gputap_connections_pushed_out_total") >= 100

    elsewhere.sendall(request("/health").encode())
    sending.sendall(unfinished[-1:].encode())
    assert (reply_on(elsewhere)[0], reply_on(sending)[0]) == (200, 404)
    targets = [{"instance": name, "all_gpu": True} for name in names]
    capture = fleet.get("/captures", method="POST", body={"targets": targets})["id"]
    assert {reply_on(agent)[1]["captures"][0]["order"]["capture"] for agent in agents} == {capture}


def test_strangers_cannot_fill_the_memory_with_unfinished_bodies(fleet, connect):
    before = fleet.measure("gputap_connections_pushed_out_total")
    small = connect("GET /health HTTP/1.1\r\n")
    for _ in range(12):
        with contextlib.suppress(ConnectionError):
            connect(request("/captures", body=" " * (2 << 20))[:-1])
    wait_for(
        lambda: fleet.measure("gputap_connections_pushed_out_total") >= before + 4, "24 MiB to become 16"
    )
    small.sendall(b"\r\n")
    assert reply_on(small)[0] == 200


def test_tokens_have_room_for_only_so_many_connections(fleet, connect):
    first, *others = fleet.tokens("create", "--role=viewer", *(f"--name=many{n}" for n in range(7))).lines()
    assert {reply_on(connect(request("/me", first)))[0] for _ in range(256)} == {200}
    status, reply = reply_on(connect(request("/me", first)))
    assert (status, "too many connections" in reply["error"]) == (429, True)
    statuses = [reply_on(connect(request("/me", others[n % 6])))[0] for n in range(MEMBERS - 256 + 1)]
    assert statuses == [200] * (MEMBERS - 256) + [429]


def count_until_refused(fleet, token, source):
    with contextlib.closing(
        http.client.HTTPConnection(fleet.host, fleet.port, PATIENCE_S, (source, 0))
    ) as link:
        for count in range(10_000):
            link.request("GET", "/api/v1/me", headers={"Authorization": f"Bearer {token}"})
            with link.getresponse() as reply:
                reply.read()
            if reply.status == 429:
                assert reply.headers["Retry-After"] == "1"
                return count
    pytest.fail("there is no limit")


@pytest.mark.soak
def test_too_many_requests_slow_down_only_their_sender(start_fleet):
    # With its clock all but stopped, a busy machine too sends faster than the limit.
    fleet = start_fleet(env={**preloading("wrong_clock"), "MONOTONIC_CLOCK_SLOWER_BY": 10**6})
    assert count_until_refused(fleet, "wrong", "127.0.0.1") == 500
    assert fleet.get("/me")["role"] == "operator"
    assert count_until_refused(fleet, "wrong", "127.0.0.3") == 500
    assert count_until_refused(fleet, fleet.mint("viewer", "hasty"), "127.0.0.1") == 5000
    assert fleet.get("/me")["role"] == "operator"
