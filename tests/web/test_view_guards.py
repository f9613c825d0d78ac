"""Who may ask the server, and what it does with requests that are wrong."""

import contextlib
import re
import socket

import pytest

from serving import TRAINING
from support.waiting import PATIENCE_S

MAX_BODY_BYTES = 2 << 20


@pytest.fixture
def server(view):
    return view(TRAINING)


@pytest.fixture
def targets(server):
    """The method and a path of the page and of every route."""
    routes = [
        (route["method"], re.sub(r"\{\w+\}", "0", route["path"])) for route in server.get("/routes")["routes"]
    ]
    assert ("POST", "/api/v1/profiles/0/sql") in routes
    return [("GET", "/"), ("GET", "/open"), ("GET", "/nowhere"), *routes]


def assert_all_refused(server, targets, headers, status, words, query=""):
    for method, path in targets:
        reply = server.send(method, path + query, headers)
        assert (reply.status, list(reply.json)) == (status, ["error"]), (method, path)
        assert words in reply.json["error"]


def test_every_route_needs_the_token(server, targets):
    almost = server.token[:-1] + ("0" if server.token[-1] != "0" else "1")
    assert_all_refused(server, targets, {}, 401, "token")
    for token in "", almost, server.token[:-1], server.token + "0":
        assert_all_refused(server, targets, {"Authorization": f"Bearer {token}"}, 401, "token")
        assert_all_refused(server, targets, {}, 401, "token", f"?token={token}")


@pytest.mark.parametrize("host", ["example.test", "localhost.example.test", "127.0.0.1:1@example.test", ""])
def test_every_route_refuses_another_host(server, targets, host):
    assert_all_refused(server, targets, {"Host": host}, 403, "ssh -L", f"?token={server.token}")


@pytest.mark.parametrize("origin", ["http://example.test", "null", "http://127.0.0.1:1", "http://127.0.0.1"])
def test_every_route_refuses_another_origin(server, targets, origin):
    assert_all_refused(server, targets, {"Origin": origin}, 403, "its own page", f"?token={server.token}")


@pytest.mark.parametrize("host", ["localhost:9", "127.0.0.1:9", "[::1]:9"])
def test_a_forwarded_port_is_answered(server, host):
    headers = {"Host": host, "Origin": f"http://{host}"}
    assert server.send("GET", f"/api/v1/profiles?token={server.token}", headers).status == 200


def test_it_listens_on_loopback_alone(server):
    with open("/proc/net/tcp") as table:
        rows = [line.split() for line in table]
    listening = [row[1] for row in rows if row[3] == "0A" and row[1].endswith(f":{server.port:04X}")]
    assert listening == [f"0100007F:{server.port:04X}"]


def test_the_page_may_run_only_its_own_script(server):
    reply = server.send("GET", f"/?token={server.token}", {})
    policy = dict(rule.split(maxsplit=1) for rule in reply.headers["Content-Security-Policy"].split(";"))
    assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
    assert re.fullmatch(r"'sha256-[\w+/=]+'", policy["script-src"])
    assert reply.headers["Referrer-Policy"] == "no-referrer"
    assert server.token.encode() not in reply.body


@pytest.mark.parametrize(
    ("route", "options", "status", "words"),
    [
        ("/profiles/1/info", {}, 404, "no profile '1'"),
        ("/profiles/00/info", {}, 404, "no profile '00'"),
        ("processes/1/report", {}, 404, "the profile has 1"),
        ("processes/-0/report", {}, 404, "no process"),
        (f"processes/{2**64}/report", {}, 404, "no process"),
        ("../../../etc/passwd", {}, 404, "no route"),
        ("sql", {}, 405, "use POST"),
        ("info", {"name": "a\0b"}, 400, "without NULs"),
        ("info", {f"p{i}": 1 for i in range(65)}, 400, "send fewer"),
        ("sql", {"method": "POST", "format": "xml"}, 400, "one of json, csv"),
        *(
            ("sql", {"method": "POST", "limit_ms": value}, 400, "from 1 to 60000")
            for value in ("", "0", "60001", " 1", "1x", "1.5", 2**64 + 1, b"\xff")
        ),
    ],
)
def test_a_wrong_request_is_told_why(server, route, options, status, words):
    assert words in server.refusal(route, status, **options)


def connect(server):
    return socket.create_connection(("127.0.0.1", server.port), timeout=PATIENCE_S)


def read_to_end(connection):
    received = b""
    with contextlib.suppress(ConnectionResetError):
        while more := connection.recv(65536):
            received += more
    return received


def head(server, method="GET", route="info", more=""):
    return (
        f"{method} /api/v1/profiles/0/{route}?token={server.token} HTTP/1.1\r\nHost: localhost\r\n{more}\r\n"
    )


@pytest.mark.parametrize(
    ("method", "more", "status"),
    [
        ("POST", f"Content-Length: {MAX_BODY_BYTES + 1}\r\n", 413),
        ("POST", "Content-Length: -1\r\n", 400),
        ("POST", "Transfer-Encoding: chunked\r\n\r\nfffffff\r\n", 413),
        ("GET", f"Long: {'x' * 66000}\r\n", 400),
        ("GET", "no colon\r\n", 400),
        ("TRACE", "Connection: close\r\n", 501),
        ("\0\xff", "", 400),
    ],
    ids=["long body", "negative body", "long chunk", "long header", "header", "method", "binary"],
)
def test_a_malformed_request_is_refused(server, method, more, status):
    with connect(server) as connection:
        connection.sendall(head(server, method, "sql", more).encode())
        assert read_to_end(connection).split()[1] == str(status).encode()
    assert server.get("info")["id"] == "0"


def test_requests_in_a_row_are_all_answered(server):
    with connect(server) as connection:
        connection.sendall((head(server) * 4 + head(server, more="Connection: close\r\n")).encode())
        assert read_to_end(connection).count(b"HTTP/1.1 200") == 5


def test_clients_may_leave_before_their_replies(server):
    for _ in range(30):
        with connect(server) as connection:
            connection.sendall(head(server, route="processes/0/report").encode())
    assert server.get("processes/0/report")["gpu_events"]["all"] > 0


def test_a_crowd_of_unfinished_requests_loses_its_oldest(server):
    with contextlib.ExitStack() as stack:
        crowd = [stack.enter_context(connect(server)) for _ in range(101)]
        crowd[0].sendall(b"POST / HTTP/1.1\r\n")
        server.get("info")
        for connection in crowd[1:]:
            connection.sendall(b"POST / HTTP/1.1\r\n")
        assert read_to_end(crowd[0]) == b""
        assert server.get("info")["id"] == "0"


def test_a_crowd_without_the_token_cannot_end_a_connection_that_has_shown_it(server):
    with contextlib.ExitStack() as stack:
        own = stack.enter_context(connect(server))
        own.sendall(head(server).encode())
        assert own.recv(1) == b"H"
        crowd = [stack.enter_context(connect(server)) for _ in range(101)]
        assert read_to_end(crowd[0]) == b""
        own.sendall(head(server, more="Connection: close\r\n").encode())
        assert read_to_end(own).count(b"TTP/1.1 200") == 2
