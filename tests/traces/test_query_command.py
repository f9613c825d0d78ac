"""What gputap query prints, and what it refuses."""

import csv
import io
import json
import os
import pty
import re
from decimal import Decimal

import pytest

from asking import AWKWARD_NAME, CAPTURE, ask

AWKWARD = f"SELECT '{AWKWARD_NAME}' AS name"


def printed(gputap, sql, form):
    return gputap.run("query", CAPTURE, sql, "--format", form).stdout


def refuse_constant(word):
    raise AssertionError(f"{word} is not JSON")


def test_json_is_exact_for_every_kind_of_type(gputap):
    sql = """SELECT 18446744073709551615::UBIGINT a, -170141183460469231731687303715884105727 a, NULL c,
        -0.5::DECIMAL(1, 1) d, 12345678901234567890.123456 e, 1e-300 f, [1::HUGEINT << 100, NULL] g,
        {'x': ['nan'::DOUBLE, '-inf']} h, 'inf'::DOUBLE i, 'NaN "\\' || chr(0) j,
        DATE '2020-02-03' k, false l"""
    (row,) = json.loads(printed(gputap, sql, "json"), parse_float=Decimal, parse_constant=refuse_constant)
    assert row == {
        "a": 2**64 - 1,
        "a_1": 1 - 2**127,
        "c": None,
        "d": Decimal("-0.5"),
        "e": Decimal("12345678901234567890.123456"),
        "f": Decimal("1e-300"),
        "g": [2**100, None],
        "h": {"x": ["NaN", "-Infinity"]},
        "i": "inf",
        "j": 'NaN "\\\0',
        "k": "2020-02-03",
        "l": False,
    }


def test_all_of_duckdbs_types_print_in_every_format(gputap):
    sql = "FROM test_all_types()"
    rows = json.loads(printed(gputap, sql, "json"), parse_constant=refuse_constant)
    cells = list(csv.DictReader(io.StringIO(printed(gputap, sql, "csv").replace("\0", ""), newline="")))
    assert [row["uhugeint"] for row in rows] == [0, 2**128 - 1, None]
    assert [row["uhugeint"] for row in cells] == ["0", str(2**128 - 1), ""]
    assert len(printed(gputap, sql, "table").splitlines()) == 4


def test_a_table_aligns_numbers_and_spells_controls(gputap):
    sql = "FROM (VALUES ('界' || chr(27) || chr(0), 1), (NULL, -200)) t(name, n)"
    assert printed(gputap, sql, "table") == "name           n\n界\\x1b\\x00     1\nNULL        -200\n"


def test_csv_keeps_formulas_text_and_numbers_numbers(gputap):
    sql = f"""{AWKWARD}, -5 "@n", '-5' t, '' e, NULL n, ' +x' s"""
    text = printed(gputap, sql, "csv")
    assert list(csv.reader(io.StringIO(text))) == [
        ["name", "'@n", "t", "e", "n", "s"],
        [f"'{AWKWARD_NAME}", "-5", "'-5", "", "", "' +x"],
    ]
    assert ',"",,' in text


@pytest.mark.parametrize("form", ["table", "csv", "json"])
def test_no_control_reaches_a_terminal(gputap, form):
    ours, theirs = pty.openpty()
    with open(ours, "rb", buffering=0) as terminal, open(theirs, "wb") as out:
        gputap.run("query", CAPTURE, f"{AWKWARD}, repeat('x', 300) AS long", "--format", form, stdout=out)
        text = terminal.read(4096).decode()
    assert "[31m" in text and not re.search("[\x1b\x9b]", text)
    assert ("x" * 300 in text) == (form != "table")


def test_the_query_may_come_from_standard_input(gputap, tmp_path):
    (tmp_path / "q.sql").write_text(
        "-- a note\nSELECT count(*) AS n FROM gpu_events WHERE false; -- another\n"
    )
    with (tmp_path / "q.sql").open() as sql:
        assert gputap.run("query", CAPTURE, "-", "--format", "csv", stdin=sql).stdout == "n\n0\n"
    assert ask(gputap, CAPTURE, "FROM spans") == []


def test_a_wrong_query_gets_duckdbs_message_and_a_way_on(gputap):
    done = gputap.run("query", CAPTURE, "SELECT nme FROM kernels", status=1)
    assert '"nme" not found' in done.stderr and "LINE 1: SELECT nme" in done.stderr
    assert "--tables" in done.stderr and not done.stdout
    assert "name a profile or a trace and then a query" in gputap.run("query", CAPTURE, status=2).stderr


def test_a_failure_midway_leaves_no_whole_array(gputap):
    sql = "SELECT if(i < 300000, i, error('late')) FROM range(400000) t(i)"
    done = gputap.run("query", CAPTURE, sql, "--format", "json", status=1)
    assert "late" in done.stderr and done.stdout.startswith("[") and done.stdout.endswith("}")


@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        ("COPY kernels TO '{folder}/out.csv'", "only reads|Permission"),
        ("ATTACH '{folder}/out.db'", "only reads"),
        ("EXPLAIN ANALYZE CREATE TABLE t AS SELECT 1", "only reads"),
        ("SELECT 1; DROP VIEW kernels", "one SELECT"),
        ("PRAGMA show_tables", "one SELECT"),
        ("SET enable_external_access = true", "only reads"),
        ("LOAD '{folder}/private.txt'", "only reads"),
        ("FROM read_text('{folder}/private.txt')", "Permission"),
        ("FROM read_text('/proc/self/fd/0')", "Permission"),
        ("FROM read_text(current_setting('temp_directory') || '/../../private.txt')", "Permission"),
        ("FROM glob('{folder}/*')", "Permission"),
        ("FROM system.main.\"Enable_Logging\"(storage = 'stdout')", "cannot use enable_logging"),
        ("FROM query('FROM enable' || '_logging()')", "cannot use query"),
    ],
)
def test_a_query_can_only_read_the_profile(gputap, tmp_path, sql, reason):
    private = tmp_path / "private.txt"
    private.write_text("confidential")
    with private.open() as stdin:
        done = gputap.run(
            "query", CAPTURE, sql.format(folder=tmp_path), status=1, stdin=stdin, env={"TMPDIR": tmp_path}
        )
    assert re.search(reason, done.stderr), done.stderr
    assert not done.stdout and os.listdir(tmp_path) == ["private.txt"]


def test_a_sort_past_the_memory_limit_spills(gputap):
    """The rows take 64 MB."""
    sql = "SELECT count(i) FROM (SELECT i FROM range(4000000) t(i) ORDER BY -i OFFSET 1)"
    one_core = ("taskset", "-c", min(os.sched_getaffinity(0)))
    assert (
        gputap.run("query", CAPTURE, sql, "--memory=48MiB", wrapper=one_core).stdout.split()[-1] == "3999999"
    )
    too_large = gputap.run(
        "query", CAPTURE, "SELECT list(i) FROM range(20000000) t(i)", "--memory=32MiB", status=1
    )
    assert "Allow more with --memory" in too_large.stderr
