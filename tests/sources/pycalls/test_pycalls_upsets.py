"""What can happen to a job, or to its recorder, while calls are traced."""

import signal

import pytest
from pycalls_played import ONLY_PYCALLS, SCENES, Calls, path_of, play, two_pythons

from support import proc
from support.paths import dependency
from support.waiting import wait_for


@pytest.fixture
def job(python, start_job):
    return start_job(python, SCENES)


def begin(gputap, job):
    return gputap.begin("-p", job.pid, *ONLY_PYCALLS, "--step-at", "__main__:stepped").wait_until_recording()


def hold_gil(job):
    job.ask("hold_gil", "holding")


def let_go_of_gil(job):
    job.ask("", "played")


@two_pythons
def test_killing_the_recorder_removes_every_hook(job, gputap):
    before = play(job, "hooks")
    recording = begin(gputap, job)
    assert play(job, "hooks") != before
    recording.child.signal(signal.SIGKILL)
    wait_for(lambda: not proc.probe_leftovers(job.pid), "the probe to remove itself")
    assert play(job, "hooks") == before


@pytest.mark.parametrize("python", ["3.10"], indirect=True)
def test_a_full_ring_loses_spans_and_bends_none(job, gputap):
    recording = begin(gputap, job)
    recording.child.signal(signal.SIGSTOP)
    play(job, "flood")
    recording.child.signal(signal.SIGCONT)
    report = recording.stop()
    counts = {row["function"]: row["count"] for row in report.only["traced_python"]}
    dropped = report.only["sources"]["pycalls"]["dropped"]
    assert 0 < 300_000 - counts["leaf"] - counts["branch"] <= dropped < 50_000
    [crossing] = gputap.query(
        report.folder,
        "SELECT count(*) n FROM (FROM python_calls WHERE function = 'leaf') leaf "
        "ASOF JOIN (FROM python_calls WHERE function = 'branch') branch ON leaf.start_ns >= branch.start_ns "
        "WHERE branch.end_ns BETWEEN leaf.start_ns AND leaf.end_ns - 1",
    )
    assert crossing["n"] == 0
    assert "calls were dropped: the counts are too low" in gputap.run("report", report.folder).stdout


@pytest.mark.parametrize("python", ["3.12"], indirect=True)
def test_a_job_that_keeps_the_gil_is_told_of_and_cleaned_later(job, gputap):
    before = play(job, "hooks")
    recording = begin(gputap, job)
    hold_gil(job)
    report = recording.stop()
    assert report.only["detach"]["state"] == "pending"
    assert "holds Python's GIL" in report.only["detach"]["note"]
    [stuck] = Calls(gputap, report).named("hold_gil")
    assert path_of(stuck) == ["<module>", "main", "hold_gil"]
    again = gputap.record("-p", job.pid, *ONLY_PYCALLS).only
    assert again["sources"]["pycalls"]["state"] == "unavailable"
    assert "never let go of Python's GIL" in again["sources"]["pycalls"]["reason"]
    assert again["gc"] is None
    let_go_of_gil(job)
    proc.assert_let_go(job.pid)
    assert play(job, "hooks") == before


@two_pythons
def test_a_job_can_end_meanwhile(job, gputap):
    recording = begin(gputap, job)
    assert job.finish() == 0
    assert job.stderr == ""
    calls = Calls(gputap, recording.report())
    [main], [waiting] = calls.named("main"), calls.named("early_inner")
    assert main["end_ns"] < waiting["end_ns"]


@pytest.mark.parametrize("python", ["3.12"], indirect=True)
def test_the_source_of_a_killed_job_has_an_end(job, gputap):
    recording = begin(gputap, job)
    job.signal(signal.SIGKILL)
    report = recording.report()
    [main] = Calls(gputap, report).named("main")
    assert main["end_ns"] <= report.only["sources"]["pycalls"]["end_ns"] <= report.only["end_ns"]


SLOW_TO_LEAVE = """
import sys, threading
gate = threading.Event()
sys.addaudithook(lambda event, args: event.endswith("register_callback") and args[0] is None and gate.wait())
print("ready", flush=True)
input()
gate.set()
input()
"""


def test_a_slow_detach_is_not_blamed_on_the_job(start_job, gputap):
    job = start_job(dependency("python3.12/bin/python"), "-c", SLOW_TO_LEAVE)
    detach = gputap.record("-p", job.pid, "--only", "pycalls").only["detach"]
    assert detach["state"] == "pending" and "still taking its hooks out" in detach["note"]
    job.send("")
    proc.assert_let_go(job.pid)


TRACING_AT_TOP_LEVEL = """
import sys
def traced():
    return 1
def hook(frame, event, _):
    events.append(event)
    return hook
print("ready", flush=True)
for line in sys.stdin:
    events = []
    sys.settrace(hook)
    traced()
    sys.settrace(None)
    print("told", *events, flush=True)
"""


@pytest.mark.parametrize("python", ["3.8", "3.9"], indirect=True)
def test_a_hook_set_by_a_frame_that_was_running_is_told_of_lines(python, start_job, gputap):
    job = start_job(python, "-c", TRACING_AT_TOP_LEVEL)
    recording = gputap.begin("-p", job.pid, "--only", "pycalls").wait_until_recording()
    assert job.ask("", "told") == "call line return"
    recording.stop()
    assert job.ask("", "told") == "call line return"


PAUSING = """
import gc, time
while not gc.callbacks:
    time.sleep(0.001)
kept = [[] for _ in range(100_000)]
began = time.monotonic()
while time.monotonic() < began + 0.1:
    gc.collect()
"""


def test_a_launched_job_that_mostly_collects_says_so_first(gputap):
    folder = gputap.new_folder()
    python = dependency("python3.13/bin/python")
    text = gputap.run("record", "-o", folder, *ONLY_PYCALLS, "--", python, "-c", PAUSING).stdout
    assert text.startswith("Python's garbage collector keeps") and "Garbage collection paused" not in text
    assert "Traced Python calls" in text
    assert gputap.report(folder).only["gc"]["generations"][-1]["generation"] == 2


@pytest.mark.soak
@pytest.mark.parametrize(
    ("setup", "reason"),
    [
        (
            "[sys.monitoring.use_tool_id(tool, 'mine') for tool in (3, 4)]",
            "both of sys.monitoring's free ids",
        ),
        ("import _interpreters; kept = _interpreters.create()", "runs subinterpreters"),
    ],
)
def test_it_stays_off_where_it_cannot_work(start_job, gputap, setup, reason):
    program = f"import sys; {setup}; print('ready', flush=True); sys.stdin.read()"
    job = start_job(dependency("python3.13/bin/python"), "-c", program)
    report = gputap.record("-p", job.pid, *ONLY_PYCALLS)
    process = report.only
    assert "Traced Python calls\n  None: " in gputap.run("report", report.folder).stdout
    assert process["sources"]["pycalls"]["state"] == "unavailable"
    assert reason in process["sources"]["pycalls"]["reason"]
    assert process["detach"]["state"] == "clean"
    assert job.finish() == 0
