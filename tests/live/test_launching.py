"""`gputap record -- COMMAND`."""

import os
import re
import signal
import sys

import pytest

from live_jobs import WORKER, assert_probe_ran, built, wait_for_samples
from support import proc
from support.waiting import wait_for


def launch(gputap, *command, **options):
    """With --json, the command's output is on gputap's standard error."""
    recording = gputap.begin("--", *command, **{"duration": None, **options})
    return recording, lambda: recording.child.wait_until(
        lambda: re.search(r"ready (\d+)", recording.child.stderr), "the command was ready"
    )[1]


def test_a_command_is_recorded_until_it_ends(gputap):
    recording, _ = launch(gputap, *WORKER)
    wait_for_samples(gputap, recording).child.send("sys.exit()")
    report = recording.report()
    assert report["warnings"] == [] and report.only["end_reason"] is None
    assert_probe_ran(report.only)


def test_a_command_is_followed_through_a_chain_of_execs(gputap):
    chain = ("env", "A=1", "sh", "-c", 'exec "$@"', "sh")
    recording, ready_pid = launch(gputap, *chain, *WORKER, duration="10m")
    pid = int(ready_pid())
    wait_for_samples(gputap, recording).child.send("os.execv(sys.executable, [sys.executable, *sys.argv])")
    wait_for_samples(gputap, recording, count=2).child.send("sys.exit()")
    pythons = [process for process in recording.report()["processes"] if process["python_version"]]
    assert [process["pid"] for process in pythons] == [pid, pid]
    assert "exec" in pythons[0]["end_reason"] and "exited" in pythons[1]["end_reason"]


@pytest.mark.parametrize(
    ("ending", "warning"),
    [("sys.exit(3)", "exited with status 3"), ("os.kill(os.getpid(), 9)", "ended by a signal: Killed")],
)
@pytest.mark.parametrize("wrapper", [(), ("env", "--ignore-signal=CHLD")], ids=["plain", "SIGCHLD ignored"])
def test_a_command_s_failure_is_a_warning_and_the_profile_is_kept(gputap, ending, warning, wrapper):
    recording, _ = launch(gputap, *WORKER, wrapper=wrapper)
    wait_for_samples(gputap, recording).child.send(ending)
    assert warning in recording.report()["warnings"][0]


def test_after_the_duration_the_command_runs_on(gputap):
    recording, ready_pid = launch(gputap, *WORKER, duration="300ms")
    report = recording.report()
    assert f"still running, as process {report.only['pid']}" in report["warnings"][0]
    recording.child.send("6 * 7")
    wait_for(lambda: "value 42" in recording.child.stderr, "the command to answer")
    proc.assert_let_go(int(ready_pid()))


def test_ctrl_c_reaches_the_command_and_keeps_the_profile(gputap):
    recording, ready_pid = launch(gputap, *WORKER)
    ready_pid()
    os.killpg(wait_for_samples(gputap, recording).child.pid, signal.SIGINT)
    report = recording.report()
    assert report.only["top_python"] and "KeyboardInterrupt" in recording.child.stderr
    assert "still running" not in " ".join(report["warnings"])


def test_a_command_without_python_or_a_gpu_is_recorded_for_what_it_is(gputap):
    recording, _ = launch(gputap, built("simulation"))
    recording.wait_until_recording().child.process.stdin.close()
    report = recording.report()
    assert ["the profile is empty" in warning for warning in report["warnings"]] == [True]
    assert_probe_ran(report.only)


def test_ended_children_give_their_descriptors_back(gputap):
    churn = "import os, time\nfor _ in range(40): os.fork() or time.sleep(0.1) or os._exit(0); os.wait()"
    recording, _ = launch(gputap, sys.executable, "-c", churn, wrapper=("prlimit", "--nofile=64:64"))
    report = recording.report()
    assert report["warnings"] == [] and len(report["processes"]) > 20


def test_a_command_that_is_not_found(gputap):
    recording, _ = launch(gputap, "no-such-program")
    assert "cannot run 'no-such-program': No such file" in recording.failure()
    assert not list(recording.folder.parent.iterdir())


def test_a_command_that_ends_at_once_is_no_empty_success(gputap):
    message = launch(gputap, "false")[0].failure()
    assert "exited with status 1" in message and "nothing was recorded" in message


@pytest.mark.parametrize(
    "setting",
    ["--default-signal", "--ignore-signal=INT,TERM,HUP,PIPE,TSTP,CHLD", "--block-signal=INT,USR1"],
)
@pytest.mark.parametrize("timing", [(), ("--duration", "10m")], ids=["to its end", "timed"])
@pytest.mark.parametrize(
    "command", ["grep -E ^Sig(Blk|Ign) /proc/self/status", "ls /proc/self/fd", "cat /proc/self/limits"]
)
def test_a_command_inherits_what_it_would_without_gputap(start, gputap, setting, timing, command):
    plain = start("env", setting, *command.split())
    assert plain.wait() == 0
    arguments = ("record", "-o", gputap.new_folder(), *timing, "--", *command.split())
    # The sanitizer would turn core dumps off.
    options = {"wrapper": ["env", setting], "env": {"ASAN_OPTIONS": "disable_coredump=0"}}
    assert gputap.run(*arguments, status=1, **options).stdout == plain.stdout
