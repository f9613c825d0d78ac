"""The source `syscalls`."""

import collections
import ctypes
import itertools
import os
import re
import signal
import struct
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from io_lab import JOB, programs_held

from support import proc
from support.paths import GPUTAP, needs_root, tool
from support.waiting import wait_for

pytestmark = needs_root

READ, RECVFROM, CLOCK_NANOSLEEP, OPENAT, BPF = 0, 45, 230, 257, 321
FILES = 700
OWN_PIDS = ("unshare", "--pid", "--fork", "--kill-child", "--mount-proc")


def calls(lab, report, where="true"):
    return lab.gputap.query(report.folder, f"FROM syscalls WHERE {where} ORDER BY start_ns")


@pytest.fixture(scope="module")
def run(shared_lab):
    """One capture of two jobs, beside a bystander. strace watches one of the two as well."""
    lab, folder = shared_lab, shared_lab.folder()
    traced = lab.job(tool("strace"), "-o", folder / "strace")
    job, bystander = lab.job(), lab.job()
    port = job.listen("127.0.0.1")
    job.connect("quiet", "127.0.0.1", port)
    threads = {
        "early": job.wait_until_blocked(job.block("early", "pipe"), READ),
        "socket": job.wait_until_blocked(job.block("quiet", "socket"), RECVFROM),
    }
    recording = lab.begin("syscalls", job.pid, traced.pid)
    began_ns = time.monotonic_ns()
    traced.mixed_work(folder)
    ended_ns = time.monotonic_ns()
    bystander.touch(folder / "bystander")
    job.reuse_descriptors(folder, FILES)
    udp_port = job.use_each_kind(folder)
    job.unblock("early")
    wait_for(lambda: threads["early"] not in proc.threads(job.pid), "the reader to end")
    threads["fifo"] = job.wait_until_blocked(job.block("", "fifo", folder / "fifo"), OPENAT)
    report = recording.stop()
    traced.child.finish()
    rows = calls(lab, report)
    text = lab.gputap.run("report", "--pid", job.pid, report.folder).stdout
    return SimpleNamespace(**locals())


def test_the_calls_are_those_that_strace_saw(run):
    lines = (
        (run.folder / "strace").read_text().split('"/begin"')[1].split('access("/end"')[0].splitlines()[1:]
    )
    expected = [(line.split("(")[0], (re.findall(r"= -1 (\w+)", line) or [None])[0]) for line in lines]
    own = [row for row in run.rows if row["tid"] == run.traced.pid]
    files = [row["file"] for row in own]
    stretch = own[files.index("/begin") + 1 : files.index("/end")]
    assert len(expected) > 200
    assert [(row["name"], row["error"]) for row in stretch] == expected
    assert run.began_ns < stretch[0]["start_ns"] < stretch[-1]["end_ns"] < run.ended_ns
    # From the call before, since Python fixes a sleep's end before it makes the call.
    sleeps = [
        (before, row) for before, row in itertools.pairwise(stretch) if row["name"] == "clock_nanosleep"
    ]
    assert sum(row["end_ns"] - before["end_ns"] >= 1_000_000 for before, row in sleeps) >= 10


def test_the_summaries_equal_the_rows(run):
    """There are more files than the summary has rows for."""
    for index, process in enumerate(run.report["processes"]):
        expected = collections.defaultdict(lambda: [0, 0, 0])
        for row in (row for row in run.rows if row["process"] == index):
            added = (1, row["duration_ns"], row["bytes"] or 0)
            expected[row["name"]] = [sum(pair) for pair in zip(expected[row["name"]], added)]
        top = process["top_syscalls"]
        assert {call["name"]: [call["count"], call["total_ns"], call["bytes"]] for call in top} == expected
        assert top == sorted(top, key=lambda call: -call["total_ns"])
        assert process["sources"]["syscalls"]["dropped"] == 0
    assert len(run.lab.gputap.query(run.report.folder, "FROM syscall_summary")) < FILES


def test_a_reused_descriptor_names_the_file_of_the_moment(run):
    writes = {row["file"]: row["bytes"] for row in run.rows if row["name"] == "write"}
    assert all(writes[f"{run.folder}/{size}"] == size for size in range(1, FILES + 1))


def test_each_kind_of_descriptor_is_named(run):
    by_size = {row["bytes"]: row["file"] or row["peer"] for row in run.rows}
    assert re.fullmatch("…(/d)+/leaf", by_size[1002])
    assert [by_size[size] for size in (1001, *range(1003, 1009))] == [
        f'{run.folder}/it\'s "odd"\n\x1b[31m\ufffd%s;--',
        f"{run.folder}/first",
        f"{run.folder}/second",
        f"{run.folder}/renamed",
        "/dev/null",
        f"unix:@gputap-test-{run.job.pid}",
        f"127.0.0.1:{run.udp_port}",
    ]
    assert [row["error"] for row in run.rows if row["file"] == f"{run.folder}/absent"] == ["ENOENT"]


def test_calls_that_were_blocked_at_either_end_are_kept(run):
    def last_of(thread, name):
        row = [row for row in run.rows if row["tid"] == run.threads[thread] and row["name"] == name][-1]
        return row["file"] or row["peer"], row["began_before"], row["unfinished"], row["result"]

    assert last_of("early", "read")[1:] == (True, False, 1)
    assert last_of("early", "read")[0].startswith("pipe:[")
    assert last_of("socket", "recvfrom") == (f"127.0.0.1:{run.port}", True, True, None)
    assert last_of("fifo", "openat") == (f"{run.folder}/fifo", False, True, None)
    unfinished = run.report.by_pid[run.job.pid]["unfinished_syscalls"]
    assert run.threads["fifo"] in [call["tid"] for call in unfinished]


def test_the_text_puts_work_before_rest_and_names_a_stuck_call(run):
    table, _, rests = run.text.partition("System calls")[2].partition("Left out")
    assert "futex" not in table and "accept4" in rests
    assert f"Thread {run.threads['socket']} was still in recvfrom on 127.0.0.1:{run.port} after all" in table


def test_neither_a_bystander_nor_any_data_is_stored(run):
    texts = [row["text"] for row in run.lab.gputap.query(run.report.folder, "SELECT text FROM names")]
    assert not [text for text in texts if "bystander" in text or "secret" in text]
    assert run.bystander.pid not in {row["tid"] for row in run.rows}


def test_the_probe_and_its_loading_are_left_out(lab):
    job = lab.start(sys.executable, "-Sc", "import ctypes; ctypes.CDLL(None).sleep(600)")
    call = Path(f"/proc/{job.pid}/syscall")
    wait_for(lambda: call.read_text().startswith(f"{CLOCK_NANOSLEEP} "), "its sleep")
    report = lab.gputap.record("-p", job.pid, "--only", "kernels,syscalls", duration="20ms")
    assert proc.has_probe_library(job.pid)
    assert [(row["name"], row["tid"]) for row in calls(lab, report)] == [("clock_nanosleep", job.pid)]


def test_a_stopped_recorder_never_blocks_the_job_and_counts_what_it_drops(lab):
    job, count = lab.job(), 250_000
    recording = lab.begin("syscalls", job.pid)
    recording.child.signal(signal.SIGSTOP)
    job.flood(count)
    recording.child.signal(signal.SIGCONT)
    process = recording.stop().only
    counts = {call["name"]: call["count"] for call in process["top_syscalls"]}
    dropped = process["sources"]["syscalls"]["dropped"]
    # Its answer is dropped too, in up to four writes.
    assert dropped > 0 and count <= counts["getppid"] + dropped <= count + 5
    assert counts["pselect6"] == 1


def test_gputap_and_the_job_may_each_have_a_pid_and_a_time_namespace(lab):
    """The job's pid namespace lies below gputap's."""
    folder, shift_s = lab.folder(), 1000
    script = f"""
        exec 3<&0
        unshare --pid --fork {sys.executable} -S {JOB} <&3 &
        until job=$({tool("pgrep")} -P $!) && grep -q python /proc/$job/comm; do sleep 0.01; done
        exec {GPUTAP} record -p $job -o {folder}/profile --duration 10m --only syscalls"""
    outer = lab.start(*OWN_PIDS, "--time", f"--monotonic={shift_s}", "sh", "-c", script)
    outer.wait_until(lambda: "Recording" in outer.stderr, "the capture had begun")
    bystander = lab.job()
    began_ns = time.monotonic_ns()
    outer.ask(f'["touch", "{folder}/inside"]', "done")
    ended_ns = time.monotonic_ns()
    bystander.touch(folder / "outside")
    recorder, *_, job = proc.descendants(outer.pid)
    pid_for_gputap = int(proc.status(job)["NSpid"].split()[-2])
    os.kill(recorder, signal.SIGINT)
    assert outer.wait() == 0, outer
    sql = f"FROM syscalls WHERE name = 'write' AND starts_with(file, '{folder}/')"
    (write,) = lab.gputap.query(folder / "profile", sql)
    assert (write["file"], write["tid"]) == (f"{folder}/inside", pid_for_gputap)
    assert began_ns < write["start_ns"] - shift_s * 10**9 < ended_ns


def program_exists(program_id):
    get_fd_by_id = 13
    fd = ctypes.CDLL(None).syscall(BPF, get_fd_by_id, struct.pack("III", program_id, 0, 0), 12)
    return fd >= 0 and os.close(fd) is None


def test_all_processes_share_one_set_of_programs_which_goes_when_gputap_is_killed(lab):
    jobs = [lab.start("sleep", "600") for _ in range(20)]
    recording = lab.begin("syscalls,net", *(job.pid for job in jobs))
    programs = programs_held(recording.child.pid)
    assert len(programs) == 5 and all(map(program_exists, programs))
    recording.child.signal(signal.SIGKILL)
    wait_for(lambda: not any(map(program_exists, programs)), "the programs to go")
    assert all(job.status is None for job in jobs)
