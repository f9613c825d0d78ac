"""Damaged Chrome traces: all that is whole is kept, and each kind of damage is told with its place."""

import csv
import json
import re

import pytest

from support.paths import SHARED, shared
from support.traces import Trace

MIB = 1 << 20
KERNELS = {"first": 10_000, "second": 20_125, "third": 30_000}
WITHOUT_SECOND = {"first": 10_000, "third": 30_000}


def odd_rows():
    table = SHARED / "odd-traces/expected.tsv"
    return list(csv.DictReader(table.read_text().splitlines(), delimiter="\t")) if table.exists() else [{}]


def kernel_times(process):
    return {kernel["name"]: kernel["total_ns"] for kernel in process["top_kernels"]}


def told(report):
    """Without the file's name, which could hold any word."""
    return [warning.split(": ", 1)[1].lower() for warning in report["warnings"]]


@pytest.mark.parametrize("row", odd_rows(), ids=lambda row: row.get("file"))
def test_the_samples_of_damage(gputap, row):
    report = gputap.report(shared("odd-traces") / row["file"])
    kernels = report.only["top_kernels"]
    assert sum(kernel["count"] for kernel in kernels) == int(row["kernels"])
    assert sum(kernel["total_ns"] for kernel in kernels) == int(row["total_ns"])
    assert row["warning"] in " ".join(told(report)) if row["warning"] != "-" else not report["warnings"]


def events():
    trace = Trace()
    for place, (name, duration_ns) in enumerate(KERNELS.items()):
        args = {"grid": [4, 1, 1], "note": f"of {name}", "share": place + 0.5}
        trace.kernel(name, 100 * place + 10, duration_ns / 1000, args=args)
    return [json.dumps(event) for event in trace.events]


def document(rank=3):
    """The second kernel is on line 5."""
    body = ",\n".join(events())
    return f'{{"distributedInfo": {{"rank": {rank}}}, "traceEvents": [\n{body}\n], "host_name": "node"}}\n'


@pytest.fixture
def read(gputap, tmp_path):
    def read_text(text):
        (tmp_path / "trace").write_bytes(text.encode("latin-1"))
        return gputap.report(tmp_path / "trace")

    return read_text


def replaced(old, new):
    assert document().count(old) == 1
    return document().replace(old, new)


@pytest.mark.parametrize(
    ("written", "name", "cause"),
    [
        (r"D:\work\utils\net.py(1): f", r"D:\work\utils\net.py(1): f", "escape"),
        (r"tools\train.py(1): f", r"tools\train.py(1): f", "escape"),
        (r"C:\temp\new", r"C:\temp\new", "escape"),
        *(
            (path, path, "escape")
            for path in (
                r"my models\bert.py(1): f",
                r"E:/jobs/7\run.py(1): f",
                r"lib\net.py(1): f",
                r"csrc\nn\topk.cu",
                r"f (e:\new files\test.py:3)",
            )
        ),
        ("pad" + "\0" * 200, "pad" + "\ufffd" * 200, "encoding"),
        ("a" + "\0" * 9 + "b", "a" + "\ufffd" * 9 + "b", "encoding"),
        (r"\\host\share", r"\\host\share", "escape"),
        ("dir\\", "dir\\", "escape"),
        (r"a\u12", r"a\u12", "escape"),
        ('f("a", "b")', 'f("a", "b")', "quote"),
        ('5" disk', '5" disk', "quote"),
        ('"quoted"', '"quoted"', "quote"),
        ('x = {"a": "b", "name": ["c"]}', 'x = {"a": "b", "name": ["c"]}', "quote"),
        ('print("a:", "b")', 'print("a:", "b")', "quote"),
        ('f("a', 'f("a', "quote"),
        ('loaded "x", size: 3', 'loaded "x", size: 3', "quote"),
        ('write("]]", d["k"], ", ")', 'write("]]", d["k"], ", ")', "quote"),
        ("a\nb\tc", "a\nb\tc", "encoding"),
        ("\xc3\xa9\xc3(\0\xed\xa0\x80", "é\ufffd(" + "\ufffd" * 4, "encoding"),
    ],
)
def test_a_name_that_was_not_escaped_reads_as_written(read, written, name, cause):
    report = read(replaced('"second"', f'"{written}"'))
    assert kernel_times(report.only) == {**WITHOUT_SECOND, name: KERNELS["second"]}
    (warning,) = told(report)
    assert cause in warning
    assert "line 5," in warning


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        *(("1.5", word, "non-finite") for word in ("inf", "-Infinity", "NaN", "-nan", "-nan(ind)", "1.#INF")),
        *(("1.5", word, "non-finite") for word in ("nan(0x7ff8)", "1.#QNAN0", "-1.#IND00e+000", "1.#J")),
        ("1.5", "[1, nan]", "non-finite"),
        ("1.5", "", "empty value"),
        ("1.5", "[1,,2]", "empty value"),
        ('"of second"', "", "empty value"),
        ('"X", "cat": "kernel", "name": "second"', ', "cat": "kernel", "name": "second"', "empty value"),
        ('"of second"', '""0""', "quote"),
        ('"of second"', '["f("a", "b")", "c"]', "quote"),
        ('"of second"', '"of second", "a "b" c": 1', "quote"),
        ('"second"', '"second', "quote"),
        ('"second"', 'second"', "quote"),
        ('"second"', "'second'", "quote"),
        ('"name": "second"', 'name: "second"', "quote"),
        ('"name": "second"', '"name: "second"', "quote"),
        ("1.5", "True", "bare word"),
        ("20.125", "+20.125", "malformed number"),
        ('"second",', '"second"', "comma"),
        ("20.125,", "20.125", "comma"),
        ("20.125,", "20.125,,", "comma"),
        ("1.5", "1.5,", "comma"),
        ("1.5}},", "1.5}}", "comma"),
        ('"name": "second"', '"name" "second"', "colon"),
        ('"dur": 20.125', '"dur" 20.125', "colon"),
        ("1.5}}", "1.5}", "bracket"),
        ('], "note": "of second"', ', "note": "of second"', "bracket"),
        (
            '{"ph": "X", "cat": "kernel", "name": "second"',
            '"ph": "X", "cat": "kernel", "name": "second"',
            "bracket",
        ),
        ("1.5}}", "1.5}}}", "junk"),
        ("1.5}},", '1.5}},\n[W 12:00] {oops} said "no", twice\n', "junk"),
        ("1.5}},", "1.5}}," + "\0" * 5000, "junk"),
        ("1.5}},", "1.5}}, null, 5,", "junk"),
        ("1.5}},", '1.5}}, {"name": "stray"},', "no valid phase"),
        ('"traceEvents"', '"path": "C:\\dir\\", "traceEvents"', "escape"),
        ('"traceEvents"', r'"traceName": "logs\run.json", "traceEvents"', "escape"),
        ('"of second"', r'["F:\new\fit.py(3): f;F:\new\top.py(1): g"]', "escape"),
        ('"of second"', '"f("}}")"', "quote"),
        ('"traceEvents"', '"with_stack": , "traceEvents"', "empty value"),
        ('"traceEvents"', '"INFO": ["a", "traceEvents"', "bracket"),
        ('"traceEvents"', '"trace"Events"', "quote"),
        ('"of second"', json.dumps(json.dumps([{"ph": "a"}] * 200)) + ",", "comma"),
        ('"traceEvents":', '"traceEvents"', "colon"),
        ('\n], "host', ',\n], "host', "comma"),
        ('\n], "host', ', "host', "bracket"),
        ('{"distrib', 'Saving the trace [1/1]...\n{"distrib', "junk"),
        ('"node"}', '"node"}' + "\0" * 100, "junk"),
    ],
)
def test_damage_that_loses_nothing(read, old, new, cause):
    report = read(replaced(old, new))
    assert (kernel_times(report.only), report.only["rank"], report.only["host"]) == (KERNELS, 3, "node")
    (warning,) = told(report)
    assert cause in warning
    assert re.search(r"line \d+, byte \d", warning)


@pytest.mark.parametrize(
    ("new", "cause"),
    [
        ('"dur": nan', "non-finite"),
        ('"dur": ', "empty value"),
        ('"dur": 20,125', "malformed number"),
        ('"dur": 20 125', "malformed number"),
        ('"dur": 2\n0.125', "malformed number"),
        ('"dur": "soon"', "timestamp"),
        ('"dur": 1e30', "timestamp"),
        ('"dur": 9223372036854775', "timestamp"),
        ('"length": 20.125', "timestamp"),
    ],
)
def test_a_duration_that_cannot_be_read_is_not_guessed(read, new, cause):
    report = read(replaced('"dur": 20.125', new))
    assert (kernel_times(report.only), report.only["gpu_events_dropped"]) == (WITHOUT_SECOND, 1)
    assert cause in " ".join(told(report))


def import_each(gputap, folder, texts):
    """Each text's kernels and warnings, from one run."""
    folder.mkdir()
    for number, text in enumerate(texts):
        (folder / f"{number}.json").write_text(text)
    report = gputap.report(folder)
    assert len(report["processes"]) == len(texts)
    for number, process in enumerate(report["processes"]):
        yield kernel_times(process), " ".join(w for w in report["warnings"] if f"/{number}.json: " in w)


def laid_out(name):
    """The same trace with its names first, amid and last, on one line and on many. `name` goes in raw."""
    parsed = json.loads(document().replace('"second"', '"@"'))
    for order in (lambda key: key != "name", lambda key: 0, lambda key: key == "name"):
        body = [{key: event[key] for key in sorted(event, key=order)} for event in parsed["traceEvents"]]
        for style in ({"separators": (",", ":")}, {"indent": 1}):
            yield json.dumps({"traceEvents": body}, **style).replace("@", name)


@pytest.mark.parametrize(
    "name",
    [
        'log("}")',
        'text.rstrip("}")[1]',
        'close = "}"',
        'close = " }}"',
        'join("},{")',
        'join("},")',
        'ends("}]", "]}")',
        'f("}", "a")',
        'split(":")',
        'emit {"ph": 1}',
        'emit({"ph": "X", "ts": ts})',
        'x =\n{"name": 1} or None',
    ],
)
def test_a_name_may_hold_what_looks_like_the_edge_of_an_event(gputap, tmp_path, name):
    for kernels, warnings in import_each(gputap, tmp_path / "layouts", list(laid_out(name))):
        assert kernels == {**WITHOUT_SECOND, name: KERNELS["second"]}
        assert "stray or missing quote" in warnings


@pytest.mark.parametrize("value", ["[4, 1, 1],", '"of second",', '"node",'])
@pytest.mark.parametrize("gap", ["", "\n  "])
def test_an_empty_value_may_lack_its_comma_too(read, value, gap):
    report = read(replaced('"traceEvents"', '"site": "node", "traceEvents"').replace(value, gap))
    assert kernel_times(report.only) == KERNELS
    assert "empty value" in told(report)[0]


def test_odd_quotes_in_neighbours_on_one_line_do_not_pair_up(read):
    body = [json.dumps({"name": "", **json.loads(event)}) for event in events()]
    report = read(re.sub(r'"share": [\d.]+', '"disk": "5" wide"', f"[{', '.join(body)}]"))
    assert kernel_times(report.only) == KERNELS
    assert "3 strings with a stray" in told(report)[0]


def test_junk_behind_an_event_that_ends_in_a_string_spares_it(read):
    report = read(replaced("1.5}},", '"x"}}oops,'))
    assert kernel_times(report.only) == KERNELS
    assert "junk" in told(report)[0]


@pytest.mark.parametrize("size", [40, 300, 4096])
def test_nuls_from_one_name_to_another_do_not_join_two_events(read, size):
    text = document()
    report = read(text[: text.index('cond"')] + "\0" * size + text[text.index('ird"') :])
    assert kernel_times(report.only) == {"first": KERNELS["first"]}
    assert "truncated" in " ".join(told(report))


def test_valid_names_are_read_as_json_has_them(gputap, tmp_path):
    names = [
        "y:\nvalue",
        "Q:\twhy\tnot",
        "two\nlines",
        "a.py(1): f\nb.py(2): g",
        "a.py\nb.py\tc.py",
        "Raised in\nmain.py(3): f",
        "name\tfile.py",
        "C:\r\nnext.py",
        r"C:\temp\new.py(1): f",
        'log("}"), {"ph": "X"}',
    ]
    texts = [text for name in names for text in list(laid_out(json.dumps(name)[1:-1]))[-2:]]
    expected = [({**WITHOUT_SECOND, name: KERNELS["second"]}, "") for name in names for _ in range(2)]
    assert list(import_each(gputap, tmp_path / "valid", texts)) == expected


def test_a_raw_backslash_shows_how_later_ones_are_meant(read):
    doubtful = document().replace('"first"', r'"pkg\nn"').replace('"third"', r'"pkg\nn"')
    assert kernel_times(read(doubtful).only) == {"pkg\nn": 40_000, "second": 20_125}
    report = read(doubtful.replace('"second"', r'"pkg\ops"'))
    assert kernel_times(report.only) == {"pkg\nn": 10_000, r"pkg\ops": 20_125, r"pkg\nn": 30_000}
    assert "2 strings with backslashes" in told(report)[0]


@pytest.mark.parametrize(
    "fields",
    [
        '"B", "cat": "kernel"',
        '"b", "cat": "Memcpy"',
        '"i", "cat": "kernel"',
        '"x", "cat": "kernel"',
        '"X", "cat": null',
        '"X", "cat": ',
        '"X"',
        '"X", "cat": "concurrent_kernel"',
    ],
)
def test_what_only_looks_like_gpu_work_is_told(read, fields):
    report = read(replaced('"X", "cat": "kernel", "name": "second"', f'{fields}, "name": "second"'))
    assert kernel_times(report.only) == WITHOUT_SECOND
    assert 'left 1 event that looks like gpu work, such as "second"' in " ".join(told(report))


@pytest.mark.parametrize("tail", ["", "\0" * 64, "rest"], ids=["end", "nuls", "rest"])
def test_a_cut_anywhere_in_an_event_loses_that_event_only(gputap, tmp_path, tail):
    text = document()
    start = text.index(events()[3])
    end = start + len(events()[3])
    texts = [text[:cut] + (text[end:] if tail == "rest" else tail) for cut in range(start + 1, end - 1)]
    for kernels, warnings in import_each(gputap, tmp_path / "cuts", texts):
        assert kernels == (WITHOUT_SECOND if tail == "rest" else {"first": KERNELS["first"]})
        assert "truncated" in warnings


def test_any_one_lost_mark_is_told_and_spares_the_other_events(gputap, tmp_path):
    text = document()
    start = text.index(events()[3])
    marks = [at for at in range(start, start + len(events()[3]) + 1) if text[at] in '{}[]:,"']
    results = list(import_each(gputap, tmp_path / "losses", [text[:at] + text[at + 1 :] for at in marks]))
    for at, (kernels, warnings) in zip(marks, results):
        assert kernels == KERNELS, text[start:at]
        assert "line " in warnings


@pytest.mark.parametrize(
    "text",
    [
        "\xef\xbb\xbf" + document(),
        document().replace("\n", "\r\n"),
        document().replace("\n", "").replace(", ", ",").replace(": ", ":"),
        document().replace('"cat": "kernel"', '"c\\u0061t": "KERNEL"'),
        document().replace('"dur"', '"dur": 1, "dur"'),
        f'{{"result": {document()}}}',
        "\n".join(events()),
        f"[{','.join(events())}]",
        f"[{','.join(events())},",
        f"[{','.join(events())}, {{}}]",
    ],
    ids=["bom", "crlf", "compact", "spelling", "twice", "wrapped", "lines", "array", "open", "empty-last"],
)
def test_other_forms_are_no_damage(read, text):
    report = read(text)
    assert (kernel_times(report.only), report["warnings"]) == (KERNELS, [])


def test_concatenated_traces_are_one_process_for_each_rank(read):
    report = read(document(rank=0) + document(rank=0) + document(rank=1))
    doubled = {name: 2 * total for name, total in KERNELS.items()}
    assert [(p["rank"], kernel_times(p)) for p in report["processes"]] == [(0, doubled), (1, KERNELS)]
    assert "3 concatenated traces" in told(report)[0]


def test_a_trace_that_follows_a_cut_one_is_read(read):
    report = read(document(rank=0).partition("20.125")[0] + "20\n" + document(rank=1))
    assert [kernel_times(process) for process in report["processes"]] == [{"first": 10_000}, KERNELS]
    assert "truncated" in " ".join(told(report))


@pytest.mark.parametrize(
    ("make", "advice"),
    [
        (lambda: '{"name": "config", "layers": [{"size": 1}]}', "not a trace"),
        (lambda: '[{"ph": 7.1, "name": "water"}]', "not a trace"),
        (lambda: "[1, 2, 3]", "not a trace"),
        (lambda: '{"schemaVersion": 1, "deviceProp', "truncated"),
        (lambda: "[" * MIB, "nesting than 128 levels"),
        (lambda: replaced("1.5", '{"a":' * MIB), "nesting than 128 levels"),
        (lambda: replaced("of second", "x" * (8 * MIB + 1)), "string than 8 MiB"),
        (lambda: replaced("1.5", "[" + '"0123456789abcd",' * MIB + "1]"), "larger than 16 MiB"),
    ],
)
def test_what_cannot_be_read_is_refused_with_the_cause(gputap, tmp_path, make, advice):
    (tmp_path / "trace").write_text(make())
    assert advice in gputap.run("report", tmp_path / "trace", status=1).stderr


def test_damage_deep_in_a_large_file_is_placed_exactly(read):
    body = [event.replace("1.5", "1.0") for event in events()] * 8000
    for place in (20_001, 20_007, 40_005):
        body[place] = body[place].replace("1.0", "inf")
    text = "[" + ",\n".join(body) + "]"
    report = read(text)
    assert kernel_times(report.only) == {name: 8000 * total for name, total in KERNELS.items()}
    place = f"line 20002, byte {text.index('inf') + 1:,}"
    assert told(report) == [f"has 3 non-finite numbers (inf or nan), first at {place}; read as null"]
