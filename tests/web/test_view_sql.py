"""SQL from the page."""

from pathlib import Path

import pytest

from serving import TRAINING, serving
from support import proc
from support.waiting import wait_for

ENDLESS = "SELECT count(*) FROM range(1000000000000) WHERE hash(range) = 1"


@pytest.fixture
def server(view):
    return view(TRAINING)


def ask(server, sql, **options):
    return server.get("sql", method="POST", body=sql.encode(), **options)


def refusal(server, sql, **options):
    return server.refusal("sql", method="POST", body=sql.encode(), **options)


def test_it_gives_what_the_command_gives(server, gputap):
    sql = "SELECT name, total_ns FROM kernel_stats ORDER BY ALL"
    rows = [[row["name"], str(row["total_ns"])] for row in gputap.query(TRAINING, sql)]
    assert rows
    assert ask(server, sql) == {
        "columns": [{"name": "name", "is_number": False}, {"name": "total_ns", "is_number": True}],
        "rows": rows,
        "truncated": False,
    }
    csv = server.ask("sql", method="POST", body=sql, format="csv").body.decode()
    assert csv == gputap.run("query", TRAINING, sql, "--format", "csv").stdout


def test_cells_are_exact_and_rows_are_cut_at_ten_thousand(server):
    result = ask(server, "SELECT 9007199254740993 + range, NULL, 'é\"' || chr(0) FROM range(10001)")
    assert result["rows"][0] == ["9007199254740993", None, 'é"\0']
    assert (len(result["rows"]), result["truncated"]) == (10000, True)


REFUSALS = {
    "FROM read_text('{secret}')": "Permission Error",
    "FROM glob('/proc/self/fd/*')": "Permission Error",
    "COPY (SELECT 1) TO '{written}'": "Permission Error",
    "ATTACH '{written}'": "only reads",
    "SET enable_external_access = true": "only reads",
    "SELECT 1; DROP VIEW kernels": "one SELECT",
    "SELECT nothing FROM kernels": "LINE 1: SELECT nothing",
    "": "no query",
    "SELECT 1\0": "no query",
}


@pytest.mark.parametrize(("sql", "words"), REFUSALS.items())
def test_it_only_reads_the_profile(server, tmp_path, sql, words):
    secret = tmp_path / "secret"
    secret.write_text("hidden")
    assert words in refusal(server, sql.format(secret=secret, written=tmp_path / "written"))
    assert list(tmp_path.iterdir()) == [secret]


def test_it_has_limits(server):
    assert "longer than 50.0 ms" in refusal(server, ENDLESS, limit_ms=50)
    assert "at most 1 MiB" in refusal(server, "SELECT 1" + " " * (1 << 20))
    staged = f"SELECT count(*) + ({ENDLESS} AND range > (SELECT count(*) FROM gpu_chain))"
    assert "of temporary files" in refusal(server, staged, limit_spill_bytes=0)
    assert not proc.descendants(server.child.pid)[1:], "only the remover of the scratch folder is left"


@pytest.mark.soak
def test_it_has_limits_of_size(server):
    assert "larger than 32.0 MiB" in refusal(
        server, "SELECT repeat('x', 1000) FROM range(40000)", format="csv"
    )
    # DuckDB does not count this one against its own limit.
    assert "more than 640 MiB of memory" in refusal(
        server, "SELECT length(repeat(repeat('x', 1000000), 2000))"
    )


def begin_endless_query(server, connection):
    before = set(proc.descendants(server.child.pid))
    connection.request("POST", f"/api/v1/profiles/0/sql?token={server.token}", ENDLESS)
    return wait_for(lambda: set(proc.descendants(server.child.pid)) - before, "the query to start").pop()


def test_a_running_query_delays_no_other_route_and_ends_with_its_client(server):
    with server.connect() as connection:
        child = begin_endless_query(server, connection)
        assert server.get("processes/0/report")["gpu_events"]["all"] > 0
        assert child in proc.descendants(server.child.pid)
    wait_for(lambda: child not in proc.descendants(server.child.pid), "the query to end", patience_s=30)


def test_ctrl_c_ends_a_running_query(tmp_path):
    with serving(tmp_path, TRAINING) as server, server.connect() as connection:
        child = begin_endless_query(server, connection)
        server.stop()
        wait_for(lambda: not Path(f"/proc/{child}").exists(), "the query to end")
