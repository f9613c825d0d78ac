"""`gputap mcp` as a server: with the official clients, and with bad input."""

import json
import random

import pytest

from assisting import ENDLESS, FULL, META, STATELESS
from support import proc
from support.gputap import finish
from support.paths import GPUTAP, ROOT, dependency, tool
from support.waiting import wait_for


@pytest.mark.parametrize("era", ["handshake", "stateless"])
def test_the_official_client_lists_calls_and_cancels(start, leak, era):
    dependency("web/node_modules/@modelcontextprotocol")
    calls = [
        ["findings", {}],
        ["sql", {"sql": ENDLESS}, 50],
        ["sql", {"sql": "SELECT 6 * 7 AS answer"}],
        ["summary", {"rank": "zero"}],
        ["record", {"pids": []}],
    ]
    client = ROOT / "web/tests/mcp-client.mjs"
    seen = json.loads(finish(start(tool("node"), client, era, json.dumps(calls), GPUTAP, "mcp", leak)).stdout)
    assert (seen["server"]["name"], seen["faults"]) == ("gputap", [])
    assert era == "handshake" or seen["version"] == "2026-07-28"
    assert {"findings", "summary", "sql", "stacks"} < {row["name"] for row in seen["tools"]}
    assert all(row["annotations"]["readOnlyHint"] and row["description"] for row in seen["tools"])
    findings, cancelled, answer, mistyped, unknown = seen["results"]
    assert json.loads(findings["content"][0]["text"])["rule"] == "memory_leak"
    assert "timed out" in cancelled["message"]
    assert answer["content"] == [{"type": "text", "text": '["answer"]\n[42]\n'}]
    assert mistyped["isError"]
    assert unknown["code"] == -32602


def test_versions_are_agreed_either_way(mcp):
    server = mcp()
    assert server.ask("tools/list", _meta={})["error"]["code"] == -32602
    assert server.ask("tools/list", _meta={f"{META}protocolVersion": "2026-07-28"})["error"]["code"] == -32602
    found = server.ask("server/discover")["result"]
    assert (found["resultType"], found["capabilities"]) == ("complete", {"tools": {}})
    error = server.ask("tools/list", _meta={**STATELESS, f"{META}protocolVersion": "1900-01-01"})["error"]
    assert error["code"] == -32022
    assert error["data"] == {"supported": found["supportedVersions"], "requested": "1900-01-01"}
    for wanted, agreed in [("2024-11-05",) * 2, ("2025-06-18",) * 2, ("2099-01-01", "2025-11-25")]:
        assert (
            server.ask("initialize", _meta={}, protocolVersion=wanted)["result"]["protocolVersion"] == agreed
        )
    assert list(server.ask("tools/list", _meta={})["result"]) == ["tools"]


BAD_LINES = [
    (b"{", -32700),
    (b'{"jsonrpc":"2.0","id":1,"method":"\xff"}', -32700),
    (b"[" * 100_000, -32700),
    (b'[{"jsonrpc":"2.0","id":1,"method":"ping"}]', -32600),
    (b'{"jsonrpc":"2.0","id":null,"method":"ping"}', -32600),
    (b'{"jsonrpc":"1.0","id":"a","method":"ping"}', -32600),
    (b'{"jsonrpc":"2.0","id":"a","method":"ping","params":3}', -32600),
    (b'{"jsonrpc":"2.0","id":"a","method":"resources/list"}', -32601),
    (b'{"jsonrpc":"2.0","id":"a","method":"initialize"}', -32602),
    (b'{"jsonrpc":"2.0","id":1,"method":"ping","params":{"a":"' + b"x" * (3 << 20) + b'"}}', -32600),
    (b"", None),
    (b"\r", None),
    (b'{"jsonrpc":"2.0","method":"notifications/unknown"}', None),
    (b'{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":99}}', None),
    (b'{"jsonrpc":"2.0","id":7,"error":{"code":1,"message":""}}', None),
]


def test_a_bad_line_gets_one_error_and_spoils_no_other(mcp):
    server = mcp()
    server.child.process.stdin.write(b"".join(line + b"\n" for line, _ in BAD_LINES))
    assert "result" in server.ask("ping")
    errors = server.messages()[:-1]
    assert [error["error"]["code"] for error in errors] == [code for _, code in BAD_LINES if code]
    assert [error["id"] for error in errors if "id" in error] == ["a"] * 4


def test_every_call_with_random_arguments_is_answered(mcp, tmp_path):
    server, rng = mcp("--source-root", tmp_path, cwd=tmp_path), random.Random(1)
    values = [None, True, -1, 0, 1.5, 1e300, 2**62, "", "gpu", "\x1b" * 300, [], [0, 1], [[]], {}]
    for row in server.ask("tools/list")["result"]["tools"]:
        names = [*row["inputSchema"]["properties"], "unknown"]
        for _ in range(5):
            last = server.begin(row["name"], **{rng.choice(names): rng.choice(values) for _ in range(2)})
    server.answer_to(last)
    assert sorted(message["id"] for message in server.messages()) == list(range(1, last + 1))


def test_a_cancelled_call_ends_and_gets_no_answer(mcp):
    server = mcp(FULL)
    server.ask("ping")
    before = set(proc.descendants(server.child.pid))
    running = server.begin("sql", sql=ENDLESS)
    wait_for(lambda: set(proc.descendants(server.child.pid)) - before, "the query to start")
    waiting = [server.begin("sql", sql=ENDLESS) for _ in range(63)]
    assert "too many calls" in server.answer_to(server.begin("profiles"))["error"]["message"]
    for number in [*waiting, running]:
        server.cancel(number)
    assert server.call("profiles")
    assert not {running, *waiting} & {message["id"] for message in server.messages()}
    assert set(proc.descendants(server.child.pid)) == before


def test_calls_before_the_end_of_input_are_answered_and_nothing_is_left(mcp, snapshot, tmp_path):
    server = mcp(snapshot, env={"TMPDIR": tmp_path})
    number = server.begin("findings")
    server.close()
    assert not server.answer_to(number)["result"]["isError"]
    assert not list(tmp_path.iterdir())


def test_a_bad_input_or_option_ends_it_at_once(gputap, tmp_path):
    failed = gputap.run("mcp", tmp_path / "absent", status=1)
    assert (failed.stdout, "absent" in failed.stderr) == ("", True)
    assert "cannot use the folder" in gputap.run("mcp", "--source-root", tmp_path / "no", status=2).stderr
    assert "from 1K to 1M" in gputap.run("mcp", "--reply-bytes", "10", status=2).stderr
