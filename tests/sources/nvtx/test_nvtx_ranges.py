"""The source `nvtx`, against NVIDIA's own headers and libraries."""

import contextlib
import json
import signal
import struct
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from support import proc
from support.child import Child
from support.gputap import Gputap
from support.paths import BUILD, dependency

BUILT = BUILD / "tests/sources/nvtx"
BUILDS = ["new", "old", "packed", "legacy"]
ONLY_NVTX = ("--only", "nvtx")
SPANS = "SELECT * FROM named_spans WHERE category = 'nvtx' AND name <> 'is hooked' ORDER BY start_ns"


class Job:
    def __init__(self, start, python=sys.executable, **options):
        dependency("nvtx12"), dependency("nvtx13")
        self.child = start(python, Path(__file__).with_name("nvtx_job.py"), BUILT, **options)
        self.child.wait_for_line("ready")

    def do(self, *statements):
        return json.loads(self.child.ask("; ".join(statements), "done"))

    def value(self, expression):
        return self.do(f"result = {expression}")

    def wait_for(self, expression):
        self.child.wait_until(lambda: self.value(expression), expression)

    def begin(self, gputap):
        return gputap.begin("-p", self.child.pid, *ONLY_NVTX).wait_until_recording()


def spans_of(gputap, report):
    spans = [SimpleNamespace(**row) for row in gputap.query(report.folder, SPANS)]
    for span in spans:
        span.args = json.loads(span.args) if isinstance(span.args, str) else span.args or {}
    return spans


def bits(form, number):
    return int.from_bytes(struct.pack(form, number), "little")


PAYLOADS = [(1, 7, 7), (1, 2**64 - 1, str(2**64 - 1)), (2, bits("q", -5), -5), (3, bits("d", 2.5), 2.5)]
PAYLOADS += [(4, 2**40 + 9, 9), (5, bits("i", -3), -3), (6, bits("f", 0.25), 0.25), (3, 2**64 - 1, None)]


@pytest.fixture(scope="module")
def tour(tmp_path_factory):
    """Two captures of one job, in which it does all that is harmless to do together."""
    with contextlib.ExitStack() as stack:

        def start(*command, **options):
            child = Child(command, tmp_path_factory.mktemp("output"), **options)
            stack.callback(child.end)
            return child

        gputap, job = Gputap(start, tmp_path_factory.mktemp("profiles")), Job(start)
        seen = SimpleNamespace(gputap=gputap, job=job)
        job.do(*(f"{name} = load('{name}'); {name}.mark(b'long before')" for name in BUILDS))
        job.do("lost = new.domain(b'lost'); lost_name = new.string(lost, 'lost name')")
        job.do("new.push(b'before'); early = new.start(b'before'); fake = Library('lookalike')")
        seen.data_before = job.value("[data_of('annotated_new'), data_of('libnvToolsExt')]")
        recording = job.begin(gputap)
        seen.results = job.value("[new.pop(), new.end(early), new.push(b'outer'), fake.changed_slots()]")
        for name in BUILDS:
            job.do(f"{name}.push(b'in {name}'); {name}.mark(b'mark in {name}'); {name}.pop()")
        job.do("new.push_wide('wide é€😀'); old.pop(); new.pop()")
        job.do("on_thread(new.end, new.start(b'crossing')); on_thread(new.repeat, b'other thread', 2)")
        job.do("a = new.domain(b'A'); b = legacy.domain(b'B\"'); name = new.string(a, 'registered')")
        job.do("new.push_in(a, b'first'); legacy.push_in(b, b'second'); new.pop_in(a); legacy.pop_in(b)")
        job.do("new.all_reduce(a, name); new.all_reduce(lost, lost_name); new.pass_nulls()")
        job.do("new.name_category(a, 3, b'io'); new.mark_in(a, b'category', 3, 0, 0)")
        job.do("new.mark_in(b, b'category', 3, 0, 0); new.mark(b'x' * 5000); new.mark(b'\\xff\\x1b[2J')")
        job.do(*(f"new.mark_in(a, b'payload', 0, {kind}, {value})" for kind, value, _ in PAYLOADS))
        seen.xla_handle = job.value("new.domain(b'TSL')")
        job.do("new.push(b'left open'); kept = new.start(b'left running')")
        seen.report = recording.stop()
        seen.data_after = job.value("[data_of('annotated_new'), data_of('libnvToolsExt')]")
        job.do("new.all_reduce(a, name)")
        recording = job.begin(gputap)
        job.do("fresh = new.start(b'fresh'); new.end(kept); new.pop(); new.all_reduce(a, name)")
        seen.later = spans_of(gputap, recording.stop())
        seen.spans = spans_of(gputap, seen.report)
        seen.named = lambda name: [span for span in seen.spans if span.name == name]
        yield seen


@pytest.mark.parametrize("build", BUILDS)
def test_a_library_that_was_initialised_long_before_is_recorded(tour, build):
    (outer,), (inner,), (mark,) = map(tour.named, ["outer", f"in {build}", f"mark in {build}"])
    assert (inner.kind, mark.kind, inner.tid, inner.args) == ("annotation", "instant", tour.job.child.pid, {})
    assert outer.start_ns < inner.start_ns < mark.start_ns == mark.end_ns < inner.end_ns < outer.end_ns


def test_the_job_sees_what_it_would_without_a_tool(tour):
    assert (tour.results[0], tour.results[2], tour.xla_handle) == (-2, -2, 0)


def test_the_end_of_a_range_from_before_the_attach_ends_nothing(tour):
    assert tour.spans[0].name == "outer" and not tour.named("before")


def test_what_only_looks_like_a_table_is_left_alone(tour):
    assert tour.results[3] == 0


def test_every_slot_is_put_back(tour):
    assert tour.data_after == tour.data_before
    source = tour.report.only["sources"]["nvtx"]
    assert (source["state"], source["events"], source["dropped"]) == ("on", len(tour.spans), 0)
    assert tour.report.only["detach"]["state"] == "clean"


def test_a_wide_name_is_utf_8_and_another_library_may_pop_it(tour):
    assert tour.named("wide é€😀")[0].end_ns < tour.named("outer")[0].end_ns


def test_a_started_range_may_end_on_another_thread(tour):
    (span,) = tour.named("crossing")
    assert (span.kind, span.tid, span.args) == ("async", tour.job.child.pid, {}) and span.correlation_id
    assert [span.tid != tour.job.child.pid for span in tour.named("other thread")] == [True, True]


def test_each_domain_has_its_own_stack(tour):
    (first,), (second,) = tour.named("first"), tour.named("second")
    assert (first.args, second.args) == ({"domain": "A"}, {"domain": 'B"'})
    assert first.start_ns < second.start_ns < first.end_ns < second.end_ns


def test_a_string_that_was_registered_before_the_attach_gives_way_to_its_caller(tour):
    assert [span.kind for span in tour.named("registered")] == ["annotation", "async"]
    lost = tour.named("(unnamed, in all_reduce)")
    assert [span.args for span in lost] == [{"domain": None, "library": "libannotated_new.so"}] * 2


def test_categories_and_payloads_are_arguments(tour):
    assert [span.args for span in tour.named("category")] == [
        {"domain": "A", "category": 3, "category_name": "io"},
        {"domain": 'B"', "category": 3},
    ]
    assert [span.args["payload"] for span in tour.named("payload")] == [shown for *_, shown in PAYLOADS]


def test_a_null_a_long_or_a_broken_name_is_still_a_mark(tour):
    assert len(tour.named("(unnamed, in pass_nulls)")) == 3
    assert tour.named("x" * 1024) and tour.named("\ufffd\x1b[2J")


def test_a_range_that_is_open_at_the_end_says_so(tour):
    (pushed,), (started,) = tour.named("left open"), tour.named("left running")
    assert pushed.args == started.args == {"unfinished": True} and pushed.end_ns == started.end_ns


def test_handles_keep_their_meaning_in_a_later_capture_and_ids_lose_theirs(tour):
    assert [(span.name, span.args) for span in tour.later] == [
        ("fresh", {"unfinished": True}),
        *[("registered", {"domain": "A"})] * 2,
    ]


def test_the_report_sums_them_by_kind_domain_and_name(tour):
    rows = {(row["kind"], row["domain"], row["name"]): row for row in tour.report.only["top_nvtx"]}
    assert sum(row["count"] for row in rows.values()) == len(tour.spans)
    lengths = [span.duration_ns for span in tour.named("other thread")]
    other = rows["annotation", None, "other thread"]
    assert (other["count"], other["total_ns"], other["max_ns"]) == (2, sum(lengths), max(lengths))
    assert rows["instant", "A", "payload"]["count"] == len(PAYLOADS)
    assert rows["async", None, "left running"]["unfinished"] == 1
    assert rows["async", None, "(unnamed, in all_reduce)"]["library"] == "libannotated_new.so"
    text = tour.gputap.run("report", tour.report.folder).stdout
    assert "NVTX ranges and marks" in text and "crossing" in text and "\x1b" not in text


def test_libraries_may_come_and_go_during_a_capture(gputap, start):
    job = Job(start)
    assert "nothing that uses NVTX" in job.begin(gputap).stop().only["sources"]["nvtx"]["reason"]
    job.do("old = load('old')")
    recording = job.begin(gputap)
    job.do("old.name_thread(); old.push(b'around')")
    for build in ["new", "new", "packed", "legacy"]:
        job.do(f"late = load('{build}'); late.push(b'maybe seen')")
        job.wait_for("is_hooked(late)")
        job.do(f"late.pop(); late.repeat(b'{build}', 1); late.unload()")
    job.do("old.pop()", "[load('new').unload() for _ in range(300)]")
    spans = [span for span in spans_of(gputap, recording.stop()) if span.name != "maybe seen"]
    assert [span.name for span in spans] == ["around", "new", "new", "packed", "legacy"]
    assert spans[0].end_ns > spans[-1].end_ns and not spans[0].args
    assert job.child.finish() == 0


def test_a_tool_that_comes_later_gets_the_tables_that_gave_no_handle_and_keeps_them(gputap, start):
    job = Job(start)
    job.do("import os; new, old, legacy = load('new'), load('old'), load('legacy')")
    recording = job.begin(gputap)
    job.do("new.repeat(b'first call', 1); legacy.repeat(b'first call', 1); old.domain(b'ours')")
    assert len(spans_of(gputap, recording.stop())) == 2
    job.do(f"os.environ['NVTX_INJECTION64_PATH'] = '{BUILT}/libtool.so'")
    assert job.value("[new.push(b''), legacy.push(b''), old.push(b'')]") == [1, 2, -2]
    job.do("del os.environ['NVTX_INJECTION64_PATH']")
    recording = job.begin(gputap)
    assert job.value("[new.push(b''), is_hooked(old)]") == [3, False]
    source = recording.stop().only["sources"]["nvtx"]
    assert source["state"] == "unavailable" and "another tool" in source["reason"]


def test_a_tool_that_is_named_but_not_yet_loaded_is_not_kept_out(gputap, start):
    job = Job(start, env={"NVTX_INJECTION64_PATH": BUILT / "libtool.so"})
    job.do("new = load('new')")
    recording = job.begin(gputap)
    assert job.value("new.push(b'')") == 1
    assert "another tool" in recording.stop().only["sources"]["nvtx"]["reason"]
    assert "libtool.so" in gputap.run("doctor", "-p", job.child.pid, status=None).stdout


def test_lost_calls_are_counted_and_make_no_false_range(gputap, start):
    job = Job(start)
    job.do("new = load('new')")
    recording = job.begin(gputap)
    recording.child.signal(signal.SIGSTOP)
    recording.child.wait_until(lambda: proc.state(recording.child.pid) == "T", "it had stopped")
    job.do("new.push(b'its pop is lost'); new.repeat(b'burst', 40000); new.pop(); new.push(b'lost')")
    recording.child.signal(signal.SIGCONT)
    job.do("new.pop()")
    report = recording.stop()
    counts = gputap.query(report.folder, "SELECT name, count(*) AS n FROM annotations GROUP BY ALL")
    assert counts == [{"name": "burst", "n": (65536 - 1) // 2}]
    assert report.only["sources"]["nvtx"]["dropped"] >= 80003 - 65536


def test_a_killed_recorder_and_a_forked_child_leave_no_hook_at_work(gputap, start):
    job = Job(start)
    job.do("import os; new = load('new'); new.mark(b''); before = data_of('annotated_new')")
    recording = job.begin(gputap)
    assert job.value("os.waitpid(os.fork() or os._exit(is_hooked(new)), 0)[1]") == 0
    assert job.value("is_hooked(new)")
    recording.child.signal(signal.SIGKILL)
    job.wait_for("data_of('annotated_new') == before")


def test_threads_of_a_program_at_a_fixed_address_keep_their_nesting_over_many_captures(gputap, start_job):
    dependency("nvtx13")
    job = start_job(BUILT / "fixed_address")
    for _ in range(3):
        report = gputap.record("-p", job.pid, *ONLY_NVTX, duration="30ms")
    sql = """SELECT count(*) AS pairs, count(*) FILTER (i.end_ns > o.end_ns) AS wrong
             FROM (FROM annotations WHERE name = 'inner') i
             ASOF JOIN (FROM annotations WHERE name = 'outer') o
             ON i.tid = o.tid AND i.start_ns >= o.start_ns"""
    (row,) = gputap.query(report.folder, sql)
    assert row["pairs"] > 0 and row["wrong"] == 0
    assert job.finish() == 0


def test_the_python_package_s_silence_is_explained(gputap, start):
    job = Job(start, python=dependency("nvtx13/bin/python"))
    job.do("import nvtx; nvtx.mark('long before')")
    recording = job.begin(gputap)
    job.do("nvtx.mark('old domain'); nvtx.mark('new domain', domain='new')")
    source = recording.stop().only["sources"]["nvtx"]
    assert (source["state"], source["events"]) == ("on", 0) and "Python package nvtx" in source["reason"]
