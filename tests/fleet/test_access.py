"""Who may use which route of the server, and the life of a token."""

import contextlib
import hashlib
import json
import re
import sqlite3

import pytest

from fleets import running
from support.waiting import wait_for

OPEN_ROUTES = {("GET", "/health"), ("POST", "/kubernetes/login")}
SECRET, OTHER_SECRET = "a" * 32, "b" * 32


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    with running(tmp_path_factory.mktemp("access")) as started:
        yield started


def roles_that_may(method, route):
    """The rule of docs/access.md, stated apart from the server's table."""
    if route.startswith("/agent/"):
        return {"agent"}
    only_reads = method == "GET" or route == "/profiles/{profile}/sql"
    return (
        {"viewer", "operator"}
        if only_reads and not route.startswith(("/audit", "/uploads"))
        else {"operator"}
    )


def test_every_route_takes_its_roles_and_nothing_else(start_fleet):
    fleet = start_fleet()
    tokens = {role: fleet.mint(role) for role in ("viewer", "operator", "agent")}
    revoked = {role: fleet.mint(role, "gone") for role in tokens}
    fleet.tokens("revoke", "--name", "gone")
    table = {(row["method"], row["path"].removeprefix("/api/v1")) for row in fleet.get("/routes")["routes"]}
    assert table >= {
        *OPEN_ROUTES,
        ("POST", "/captures"),
        ("POST", "/agent/poll"),
        ("GET", "/profiles/{profile}/info"),
    }
    logged = fleet.get("/audit")

    for method, route in table - OPEN_ROUTES:
        path, allowed = re.sub(r"\{\w+\}", "0", route), roles_that_may(method, route)
        for token in None, revoked[min(allowed)]:
            reply = fleet.ask(path, method, token=token)
            assert (reply.status, list(reply.json)) == (401, ["error"]), (method, route)
            assert reply.headers["WWW-Authenticate"] == "Bearer"
        for role in tokens.keys() - allowed:
            reply = fleet.ask(path, method, token=tokens[role])
            assert (reply.status, list(reply.json)) == (403, ["error"]), (method, route, role)
            assert f"the token has the role {role}" in reply.json["error"]
        for role in allowed:
            assert fleet.ask(path, method, token=tokens[role]).status not in (401, 403, 500), (
                method,
                route,
                role,
            )
    assert fleet.get("/audit") == logged


def test_a_stranger_gets_the_page_and_the_health_and_learns_nothing_else(fleet):
    page = fleet.send("GET", "/", {})
    assert (page.status, page.headers.get_content_type()) == (200, "text/html")
    assert fleet.send("GET", "/health", {}).json == fleet.get("/health", token=None) == {"status": "ok"}
    for method, path in ("GET", "/metrics"), ("GET", "/nowhere"), ("POST", "/"), ("PUT", "/api/v1/health"):
        assert fleet.send(method, path, {}).status == 401
    assert fleet.ask("/nowhere").status == 404
    assert fleet.ask("/kubernetes/login", "POST", {"token": "a.b.c"}, token=None).status == 403
    assert fleet.ask("/kubernetes/login", "POST", b" " * 16385, token=None).status == 413


def test_only_the_whole_token_in_the_header_counts(fleet):
    stored = hashlib.sha256(fleet.token.encode()).hexdigest()
    for token in fleet.token[:-1], fleet.token + "0", fleet.token.upper(), stored, f"sha256:{stored}", "\xff":
        assert fleet.ask("/me", token=token).status == 401
    assert fleet.send("GET", f"/api/v1/me?token={fleet.token}", {}).status == 401
    assert fleet.send("GET", "/api/v1/me", {"authorization": f"bearer {fleet.token}"}).status == 200


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "gputap.example.test"}, 200),
        ({"Host": "gputap.example.test", "Origin": "https://GPUtap.example.test"}, 200),
        (
            {"Host": "inner:7470", "X-Forwarded-Host": "outer.test, proxy", "Origin": "https://outer.test"},
            200,
        ),
        ({"Host": "gputap.example.test", "Origin": "https://gputap.example.test.other.test"}, 403),
        ({"Host": "gputap.example.test:1", "Origin": "https://gputap.example.test:2"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "", "Origin": "http://"}, 403),
    ],
)
def test_any_host_is_answered_but_only_its_own_page(fleet, headers, status):
    assert (
        fleet.send("GET", "/api/v1/me", {**headers, "Authorization": f"Bearer {fleet.token}"}).status
        == status
    )


def test_a_token_is_listed_audited_and_revoked_but_never_stored(fleet):
    first, second = fleet.tokens("create", "--role", "viewer", "--name", "ann", "--name", "ann").lines()
    me = fleet.get("/me", token=first)
    assert (me["role"], me["name"], me["has_kubernetes"]) == ("viewer", "ann", False)
    ids = [hashlib.sha256(token.encode()).hexdigest()[:12] for token in (first, second)]
    listed = json.loads(fleet.tokens("list", "--json").stdout)
    assert {row["id"] for row in listed if row["name"] == "ann"} == set(ids)
    assert re.search(rf"^{ids[0]} +viewer +\S+Z +never +ann$", fleet.tokens("list").stdout, re.MULTILINE)

    assert "no token matches" in fleet.tokens("revoke", "--name", "ann", "--role", "agent", status=1).stderr
    assert fleet.tokens("revoke", "--id", ids[0]).stdout == "Revoked 1 token.\n"
    assert [fleet.ask("/me", token=token).status for token in (first, second)] == [401, 200]
    entries = fleet.get("/audit", q=ids[0].upper())["entries"]
    assert [(entry["action"], entry["details"]["name"]) for entry in entries] == [
        ("token.revoke", "ann"),
        ("token.create", "ann"),
    ]
    assert entries[0]["name"].startswith("user ")
    for file in filter(lambda path: path.is_file(), fleet.state.rglob("*")):
        assert not any(token.encode() in file.read_bytes() for token in (second, fleet.token)), file
    assert {path.stat().st_mode & 0o077 for path in (fleet.state, *fleet.state.glob("catalogue*"))} == {0}


def test_a_token_expires(fleet):
    lasting, brief = (fleet.mint("viewer", "timed", "--expires-in", time) for time in ("1h", "1s"))
    wait_for(lambda: fleet.ask("/me", token=brief).status == 401, "the token to expire")
    assert fleet.get("/me", token=lasting)["name"] == "timed"
    assert fleet.tokens("list").stdout.count("timed") == 1


def test_a_poll_that_waits_gets_no_order_once_its_token_is_revoked(fleet):
    token = fleet.mint("agent", "node-1")
    revision = fleet.get("/agent/poll", method="POST", body={"revision": 0}, token=token)["revision"]
    with fleet.connect() as poll:
        poll.request(
            "POST",
            "/api/v1/agent/poll",
            json.dumps({"revision": revision}),
            {"Authorization": f"Bearer {token}"},
        )
        fleet.tokens("revoke", "--name", "node-1")
        fleet.get("/captures", method="POST", body={"targets": [{"instance": "node-1", "all_gpu": True}]})
        assert poll.getresponse().status == 401


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("", "create, list and revoke"),
        ("create --role viewer", "give --role and --name"),
        ("create --role admin --name a", "no such role"),
        ("create --role agent --name ../a", "not a name"),
        ("create --role agent --name a --expires-in 5", "such as 12h"),
        ("create --role agent --name a --expires-in 99999d", "over 100 years"),
        ("revoke --role agent", "give one --name"),
        ("list --name a", "list does not take --name"),
    ],
)
def test_a_wrong_token_command_is_told_why(fleet, arguments, words):
    assert words in fleet.tokens(*arguments.split(), status=2).stderr


def test_tokens_of_a_folder_that_no_server_used_are_not_listed(gputap, tmp_path):
    assert (
        "the server's own --data" in gputap.run("token", "list", "--data", tmp_path / "typo", status=1).stderr
    )
    assert not (tmp_path / "typo").exists()


def test_the_audit_log_comes_in_pages_and_cannot_be_changed(fleet):
    fleet.tokens("create", "--role", "agent", *(f"--name=paged{number}" for number in range(4)))
    first = fleet.get("/audit", q="paged", limit=2)
    second = fleet.get("/audit", q="paged", limit=2, before=first["next"])
    names = [entry["details"]["name"] for entry in first["entries"] + second["entries"]]
    assert (names, second["next"]) == (["paged3", "paged2", "paged1", "paged0"], None)
    assert fleet.get("/audit", q="%")["entries"] == []
    with contextlib.closing(sqlite3.connect(fleet.state / "catalogue.sqlite")) as catalogue:
        for change in "DELETE FROM audit", "UPDATE audit SET name = 'other'":
            with pytest.raises(sqlite3.IntegrityError, match="append-only"):
                catalogue.execute(change)


def test_tokens_of_a_file_count_while_it_holds_them(start_fleet, tmp_path):
    def replace(text):
        """As the kubelet renews a Secret."""
        version = tmp_path / hashlib.sha256(text.encode()).hexdigest()
        version.write_text(text)
        (tmp_path / "next").symlink_to(version)
        (tmp_path / "next").replace(tmp_path / "tokens")

    hashed = f"viewer grafana sha256:{hashlib.sha256(OTHER_SECRET.encode()).hexdigest()}"
    replace(f"# ours\n\noperator ops {SECRET}\r\n{hashed}")
    fleet = start_fleet("--tokens-file", tmp_path / "tokens")
    assert fleet.token is None
    assert [fleet.get("/me", token=token)["name"] for token in (SECRET, OTHER_SECRET)] == ["ops", "grafana"]

    replace(f"{SECRET}\n{hashed}\n")
    assert [fleet.ask("/me", token=token).status for token in (SECRET, OTHER_SECRET)] == [401, 200]
    assert "line 1 of" in fleet.child.stderr
    assert SECRET not in fleet.child.stdout + fleet.child.stderr
    change = fleet.get("/audit", token=fleet.mint("operator"), q="token.load")["entries"][0]["details"]
    assert (change["added"], [token["name"] for token in change["removed"]]) == ([], ["ops"])
    (tmp_path / "tokens").unlink()
    assert fleet.ask("/me", token=OTHER_SECRET).status == 401


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (f"admin a {SECRET}", "a role"),
        (f"agent a/b {SECRET}", "no name"),
        ("agent a short", "20 to 512"),
        (f"agent a {SECRET} more", "three words"),
        (f"agent a sha256:{SECRET}", "64 digits"),
        (f"agent a {OTHER_SECRET}", "repeats"),
    ],
)
def test_a_wrong_file_of_tokens_keeps_the_server_from_starting(gputap, tmp_path, line, words):
    (tmp_path / "tokens").write_text(f"viewer v {OTHER_SECRET}\n{line}\n")
    options = "--data", tmp_path, "--port", 0, "--no-local-agent", "--tokens-file", tmp_path / "tokens"
    said = gputap.run("server", *options, status=1).stderr
    assert "line 2 of" in said
    assert words in said
