"""Exit statuses, the two output streams, terminals, and text that comes from the job."""

import contextlib
import os
import pty
import re
import shutil
import sys

import pytest

from live_jobs import SCRIPTS, assert_sampled
from support.gputap import finish

COLOUR = re.compile(r"\x1b\[[0-9;]*m")
CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
HOSTILE = "a'b\"c; DROP TABLE names;--\x1b]0;title\x07\x1b[2J\r%s%n$(touch x)\u009b"


def on_terminal(gputap, *arguments, streams=("stdout", "stderr"), **options):
    """Returns what the terminal was sent, and the ended gputap."""
    master, slave = pty.openpty()
    with open(master, "rb", buffering=0) as screen:
        child = gputap.start(*arguments, **dict.fromkeys(streams, slave), **options)
        os.close(slave)
        shown = b""
        with contextlib.suppress(OSError):  # how a terminal says that its last user has gone
            while chunk := screen.read(4096):
                shown += chunk
    return shown.decode(), finish(child)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("frobnicate", "no command 'frobnicate'"),
        ("record -o out", "-p PID"),
        ("record -p PID", "-o DIR"),
        ("record -o out -p", "needs a value"),
        ("record -o out -p 0", "not a pid"),
        ("record -o out -p -1", "not a pid"),
        ("record -o out -p PIDx", "not a pid"),
        ("record -o out -p 99999999999999999999", "not a pid"),
        ("record -o out PID", "give a pid with -p"),
        ("record -o out -p PID -- true", "one of"),
        ("record -o out --", "one of"),
        ("record -o out -p PID -d 0", "not a duration"),
        ("record -o out -p PID -d nan", "not a duration"),
        ("record -o out -p PID -d 5days", "not a duration"),
        ("record -o out -p PID --preset huge", "no preset 'huge'"),
        ("record -o out -p PID --with magic", "no source 'magic'"),
        ("record -o out -p PID --only python --without python", "no source to record"),
        ("record -o out -p PID --cupti libcupti.so", "full path"),
        ("record -o out -p PID --fast", "no option --fast"),
        ("record -o out -p PID -x", "no option -x"),
        ("report", "name a profile"),
        ("ps all", "takes no arguments"),
        ("doctor PID", "give a pid with -p"),
        ("doctor -p PID,PID", "one process at a time"),
    ],
)
def test_wrong_usage_exits_with_2_and_does_nothing(start, gputap, tmp_path, arguments, words):
    child = gputap.run(*arguments.replace("PID", str(start("cat").pid)).split(), status=2, cwd=tmp_path)
    assert words in child.stderr and "--help" in child.stderr
    assert child.stdout == "" and not list(tmp_path.iterdir())


def test_no_arguments_is_wrong_usage_and_shows_the_commands(gputap):
    child = gputap.run(status=2)
    assert child.stdout == "" and child.stderr == gputap.run("--help").stdout


@pytest.mark.parametrize("command", ["ps", "doctor", "record", "report"])
def test_help_is_a_result(gputap, command):
    child = gputap.run(command, "--help")
    assert child.stdout.startswith(f"Usage: gputap {command}") and child.stderr == ""


def test_a_missing_profile_is_a_failure_that_names_it(gputap, tmp_path):
    child = gputap.run("report", tmp_path / "absent", status=1)
    assert str(tmp_path / "absent") in child.stderr and child.stdout == ""


def test_a_result_that_cannot_be_written_is_a_failure(gputap):
    with open("/dev/full", "w") as full:
        assert "standard output" in gputap.run("--version", status=1, stdout=full).stderr


@pytest.mark.parametrize("closed", ["0<&-", "2>&-", "0<&- 2>&-"])
def test_a_closed_stream_is_never_taken_for_the_job_or_the_profile(worker, gputap, closed):
    recording = gputap.begin("-p", worker.pid, wrapper=["sh", "-c", f'exec "$@" {closed}', "sh"])
    recording.child.wait_until(lambda: list(recording.folder.parent.glob("*/spool")), "it had begun")
    streams = [os.path.realpath(f"/proc/{recording.child.pid}/fd/{fd}") for fd in (0, 2)]
    assert not [path for path in streams if str(worker.pid) in path or str(recording.folder) in path]
    assert_sampled(recording.stop().only)


def test_the_report_alone_is_on_standard_output_and_plain(worker, gputap):
    folder = gputap.new_folder()
    child = gputap.run("record", "-p", worker.pid, "-o", folder, "-d", "100ms")
    assert child.stdout == gputap.run("report", folder).stdout
    assert "worker.py" in child.stdout and "Recording 1 process" in child.stderr
    assert not CONTROL.search(child.stdout + child.stderr) and "░" not in child.stderr


def test_a_terminal_gets_a_progress_bar_and_colour(worker, gputap):
    arguments = ("record", "-p", worker.pid, "-o", gputap.new_folder(), "-d", "100ms")
    shown, _ = on_terminal(gputap, *arguments, env={"NO_COLOR": ""})
    assert "\rRecording 1 process" in shown and "░" in shown and COLOUR.search(shown)


def test_no_color_is_obeyed(worker, gputap):
    arguments = ("record", "-p", worker.pid, "-o", gputap.new_folder(), "-d", "100ms")
    shown, _ = on_terminal(gputap, *arguments, env={"NO_COLOR": "1"})
    assert "worker.py" in shown and not COLOUR.search(shown)
    assert not COLOUR.search(on_terminal(gputap, "doctor", env={"NO_COLOR": "1"})[0])


def test_a_redirected_report_is_plain_while_the_terminal_shows_progress(worker, gputap):
    arguments = ("record", "-p", worker.pid, "-o", gputap.new_folder(), "-d", "100ms")
    shown, child = on_terminal(gputap, *arguments, streams=["stderr"], env={"NO_COLOR": ""})
    assert "░" in shown and shown.endswith("\r\x1b[K")
    assert "worker.py" in child.stdout and not CONTROL.search(child.stdout)


def test_hostile_names_stay_text(start_job, gputap, tmp_path):
    script = shutil.copy(SCRIPTS / "worker.py", tmp_path / f"{HOSTILE}.py")
    job = start_job(sys.executable, script, HOSTILE, os.fsdecode(b"\xff\xfe"), "x" * 100_000)
    job.ask("ctypes.CDLL(None).prctl(15, b'\\x1b[2J\\nState:\\tT')", "value")
    report = gputap.record("-p", job.pid, folder=tmp_path / f"{HOSTILE}*?[a]")
    assert_sampled(report.only)
    assert report.only["detach"]["state"] == "clean"
    assert HOSTILE in report.only["command"]
    assert {function["file"] for function in report.only["top_python"]} == {str(script)}
    assert not CONTROL.search(gputap.run("report", report.folder).stdout)
    assert not CONTROL.search(gputap.begin("-p", job.pid, folder=report.folder).failure())
