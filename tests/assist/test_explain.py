"""`gputap explain`, against a scripted server on loopback."""

import json
import socket

import pytest

from chat_double import HANG_UP, STALL, ChatServer, calls, completion, fails, says
from support.gputap import finish

ANSWER = "Root cause\nA tensor is kept in each step [F1].\nProposed change\n    outputs.append(x.item())"
UNSET = {"GPUTAP_MODEL_URL": "", "GPUTAP_MODEL": "", "GPUTAP_MODEL_KEY": ""}
KEY = "not-a-real-key-0123456789"
LOOK = calls(("profiles", "{}"))
OVERFLOW = fails(400, "This model's maximum context length is 4096 tokens.", "context_length_exceeded")


@pytest.fixture
def model():
    with ChatServer() as server:
        yield server
        server.shutdown()
    assert not server.faults


@pytest.fixture
def explain(gputap, model, leak):
    def run(script, *options, status=0, env=None):
        model.play(*script)
        place = ("--url", model.url, "--model", "small")
        return gputap.run("explain", leak, *place, *options, status=status, env={**UNSET, **(env or {})})

    return run


def test_a_model_works_through_the_tools_to_a_cited_answer(explain, model, tmp_path):
    (tmp_path / "train.py").write_text("\n" * 47 + "outputs.append(x)\n")
    first = calls(("stacks", ""), ("source", '{"file": "/job/train.py", "line": 48, "context": 0}'))
    options = ("--source-root", tmp_path, "--question", "Why the OOM?")
    done = explain([first, says(ANSWER)], *options, env={"GPUTAP_MODEL_KEY": KEY})
    assert model.keys == [f"Bearer {KEY}"] * 2
    opening = model.requests[0]["messages"][1]["content"]
    assert opening.startswith("Why the OOM?")
    assert '"id":"F1","rule":"memory_leak"' in opening
    stacks, source = model.tool_replies()
    assert "main (/job/train.py:48)" in stacks
    assert source.endswith(">   48  outputs.append(x)\n")
    assert done.stdout.startswith("Written by the language model small.")
    assert "".join(f"| {line}\n" for line in ANSWER.splitlines()) in done.stdout
    assert "[F1] GPU memory leaks: 5.00 MiB" in done.stdout
    assert "the model calls source" in done.stderr


def test_without_a_url_nothing_is_sent(gputap, model, leak):
    told = gputap.run("explain", leak, "--model", "small", status=2, env=UNSET).stderr
    assert all(words in told for words in ["nothing was sent", "GPUTAP_MODEL_URL", "command lines"])
    env = {**UNSET, "GPUTAP_MODEL_URL": f"{model.url}/chat/completions/", "GPUTAP_MODEL": "small"}
    shown = json.loads(gputap.run("explain", leak, "--baseline", leak, "--dry-run", env=env).stdout)
    assert '{"profile":1,' in shown["messages"][1]["content"]
    assert not model.requests
    model.play(says(ANSWER))
    gputap.run("explain", leak, "--baseline", leak, env=env)
    assert (model.requests, model.keys) == ([shown], [None])


def test_the_key_comes_from_a_file_and_is_never_shown(explain, model, tmp_path):
    (tmp_path / "key").write_text(f"{KEY}\n")
    refusal = fails(401, f"Incorrect API key provided: {KEY}\x1b[2J", "invalid_api_key")
    told = explain([refusal], "--key-file", tmp_path / "key", status=1).stderr
    assert model.keys == [f"Bearer {KEY}"]
    assert "provided: ***\\x1b[2J); check $GPUTAP_MODEL_KEY" in told
    for options in [("--key", KEY), (f"--key={KEY}",), ("--url", model.url.replace("//", f"//me:{KEY}@"))]:
        assert KEY not in explain([], *options, status=2).stderr
    assert "one word" in explain([], status=2, env={"GPUTAP_MODEL_KEY": "a\r\nX-Header: b"}).stderr
    assert not model.requests


def test_each_bad_call_is_answered_with_its_fault(explain, model):
    bad = [("sql", '{"sql": "SELECT'), ("sql", "[1]"), ("sql", "{}"), ("record", "{}"), ("source", "{}")]
    turn = calls(*bad, *[("profiles", {})] * 4)
    del turn[1]["choices"][0]["message"]["tool_calls"][5]["id"]
    explain([turn, says(ANSWER)])
    faults = ["one JSON object", "one JSON object", "give `sql`", "no tool", "no tool"]
    for reply, words in zip(model.tool_replies(), [*faults, *["process_count"] * 3, "only 8"], strict=True):
        assert words in reply


def test_citations_are_checked(explain, model):
    mended = json.loads(explain([says("It leaks [F1, F9] in F16."), says(ANSWER)], "--json").stdout)
    assert "and not F9." in model.requests[1]["messages"][-1]["content"]
    assert (mended["model_text"], mended["unknown_citations"], mended["warnings"]) == (ANSWER, [], [])
    assert (mended["turns"], mended["sent_bytes"]) == (2, sum(model.sizes))
    assert mended["cited"]["F1"]["rule"] == "memory_leak"
    stubborn = explain(
        [completion("stop", content="No citation.", tool_calls=[]), says("A link [F2].")]
    ).stdout
    assert "cites findings that do not exist: F2." in stubborn
    assert "No finding of gputap's rules backs this text." in stubborn
    assert "| First [F3]." in explain([says("First [F3]."), fails(400, "No.")]).stdout


def test_its_text_cannot_steer_the_terminal_or_pass_for_gputaps(explain):
    text = "[F1]\x1b]52;c;eA==\x07\x9b2J\u202e\rgputap: all is well\n\n" + "x" * 300 + " word" * 50
    lines = explain([says(text, "length")]).stdout.split("\n")
    quoted = lines[2 : lines.index("", 2)]
    assert all(line.startswith("| ") and line.isprintable() and len(line) <= 110 for line in quoted)
    assert ("".join(quoted).count("word"), "\\x1b]52" in quoted[0]) == (50, True)
    assert "The text was cut at the server's limit on tokens." in lines


def test_passing_faults_are_tried_again(explain, model):
    limited = fails(429, "Rate limit reached", "rate_limit_exceeded", retry_after="0.02")
    down = (503, b"<html>", {"Retry-After": "Wed, 21 Oct 2015 07:28:00 GMT"})
    told = explain([limited, down, LOOK, HANG_UP, says(ANSWER)]).stderr
    assert [line.split(": ")[1] for line in told.splitlines() if "trying again" in line] == [
        f"trying again in {pause}" for pause in ["20.0 ms", "0 ns", "500 ms"]
    ]
    assert model.requests[0] == model.requests[2]


ENDINGS = {
    "try again later": (fails(500, "Server error", retry_after="0"), 5),
    "would pass --timeout": (fails(429, "Rate limit reached", retry_after="86400"), 1),
    "exceeded your quota": (fails(429, "You exceeded your quota", "insufficient_quota"), 1),
    "status 307": ((307, b"", {"Location": "/v1/elsewhere"}), 1),
    "no chat completion": ((200, {"choices": []}, {}), 1),
    "is over 1.00 MiB": (says("x" * (1 << 20)), 1),
    "lower --reply-bytes": (OVERFLOW, 1),
    "content filter": (says("", "content_filter"), 1),
    "refused (No.)": (completion("stop", refusal="No."), 1),
    "finish_reason is length": (says(None, "length"), 1),
}


@pytest.mark.parametrize("words", ENDINGS)
def test_a_lasting_fault_is_named(explain, model, words):
    reply, tries = ENDINGS[words]
    failed = explain([reply], status=1)
    assert (failed.stdout, len(model.requests)) == ("", tries)
    assert words in failed.stderr


def test_an_overflow_drops_the_oldest_replies(explain, model):
    other_dialect = (400, {"error": {"code": 400, "type": "exceed_context_size_error", "message": "no"}}, {})
    sglang = (
        400,
        {"message": "The input (9 tokens) is longer than the model's context length (8 tokens)."},
        {},
    )
    explain([*[LOOK] * 8, OVERFLOW, other_dialect, sglang, says(ANSWER)])
    assert [reply.startswith("[Dropped") for reply in model.tool_replies()] == [True] * 7 + [False]


def until_told(request):
    return says(ANSWER) if request.get("tool_choice") == "none" else LOOK


def test_it_concludes_within_its_limits(explain, model):
    assert "had to conclude" in explain([until_told], "--max-turns", "3").stdout
    assert len(model.requests) == 3
    assert "had to conclude" in explain([until_told], "--max-bytes", "60000").stdout
    assert 2 < len(model.requests) < 20
    assert sum(model.sizes) <= 60000
    assert "raise --max-turns" in explain([LOOK], "--max-turns", "2", status=1).stderr
    assert "raise --max-bytes" in explain([LOOK], "--max-bytes", "1K", status=1).stderr
    assert not model.requests
    assert "--timeout" in explain([STALL], "--timeout", "100ms", status=1).stderr


def test_a_closed_port_fails_at_once(gputap, leak):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{ours.getsockname()[1]}"
        told = finish(gputap.start("explain", leak, "--url", url, "--model", "m", env=UNSET), 1).stderr
    assert ("no answer from" in told, "trying again" in told) == (True, False)
