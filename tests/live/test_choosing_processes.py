"""Which processes a capture takes in, and what it records of them."""

import shutil
import sys
import sysconfig
from pathlib import Path

import pytest

from live_jobs import (
    SCRIPTS,
    WORKER,
    assert_probe_ran,
    assert_sampled,
    assert_unharmed,
    built,
    functions,
    wait_for_samples,
)
from support import proc
from support.paths import dependency


def pids_by_rank(launcher, count):
    launcher.wait_for_line("rank", count)
    return dict(tuple(map(int, line.split())) for line in launcher.lines("rank"))


def test_a_python_job_is_sampled_for_as_long_as_asked(worker, gputap):
    process = gputap.record("-p", worker.pid, duration="400ms").only
    assert process["pid"] == worker.pid and process["command"].endswith("worker.py")
    assert process["end_ns"] - process["start_ns"] >= 400_000_000
    assert_probe_ran(process)
    assert_sampled(process)
    assert_unharmed(worker)


def test_several_pids_make_one_profile_and_each_counts_once(start_job, gputap):
    first, second, native = start_job(*WORKER), start_job(*WORKER), start_job(built("simulation"))
    report = gputap.record("-p", f"{first.pid},{native.pid}", "-p", f"{second.pid}\n{first.pid}")
    assert [process["pid"] for process in report["processes"]] == [first.pid, native.pid, second.pid]
    for process in report["processes"]:
        assert_probe_ran(process)
    assert [job.finish() for job in (first, second, native)] == [0, 0, 0]


def test_the_capture_goes_on_when_one_of_several_ends(start_job, gputap):
    leaving, staying = start_job(*WORKER), start_job(*WORKER)
    recording = gputap.begin("-p", f"{leaving.pid},{staying.pid}").wait_until_recording()
    leaving.finish()
    recording.child.wait_until(
        lambda: gputap.report(recording.folder).by_pid[leaving.pid]["end_reason"], "it had seen the exit"
    )
    assert proc.has_probe_thread(staying.pid)
    assert recording.stop().by_pid[staying.pid]["end_reason"] is None


def test_a_thread_s_id_stands_for_its_process(hammer, gputap):
    job = hammer("poll", "select")
    tid = next(tid for tid in proc.threads(job.pid) if tid != job.pid)
    assert gputap.record("-p", tid).only["pid"] == job.pid


def test_a_shell_s_pid_takes_in_its_python_and_no_bystander(start_job, gputap):
    bystander = start_job(*WORKER)
    shell = start_job("sh", "-c", 'sleep 600 & "$@"', "sh", *WORKER)
    python = int(shell.lines("ready")[0])
    report = gputap.record("-p", shell.pid)
    assert set(report.by_pid) == {shell.pid, python}
    assert_sampled(report.by_pid[python])
    assert not proc.has_probe_library(bystander.pid)


def test_torchrun_s_pid_takes_in_its_ranks(start, gputap, tmp_path):
    launcher = start(
        *(dependency("torch/bin/python"), "-m", "torch.distributed.run", "--nproc-per-node=2"),
        *("--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"),
        *(SCRIPTS / "torch_ranks.py", tmp_path / "stop"),
        env={"GLOO_SOCKET_IFNAME": "lo"},
    )
    ranks = pids_by_rank(launcher, 2)
    report = gputap.record("-p", launcher.pid, duration="300ms")
    assert {process["rank"]: process["pid"] for process in report["processes"]} == {
        None: launcher.pid,
        **ranks,
    }
    for pid in ranks.values():
        assert_probe_ran(report.by_pid[pid])
        assert "reduce_once" in functions(report.by_pid[pid])
    (tmp_path / "stop").touch()
    assert launcher.wait() == 0, launcher


def test_idle_and_gil_blocked_ranks_hold_nothing_up_and_are_told_apart(start, gputap):
    launcher = start(sys.executable, SCRIPTS / "ranks.py")
    ranks = pids_by_rank(launcher, 3)
    launcher.wait_until(lambda: proc.state(ranks[1]) == proc.state(ranks[2]) == "S", "two ranks slept")
    report = wait_for_samples(gputap, gputap.begin("-p", launcher.pid), count=4).stop()
    for rank, function in enumerate(["work", "rest", "block_with_gil"]):
        process = report.by_pid[ranks[rank]]
        assert process["rank"] == rank and function in functions(process)
        assert process["world_size"] == 3
    assert_probe_ran(report.by_pid[ranks[0]])
    assert_probe_ran(report.by_pid[ranks[1]])
    stuck = report.by_pid[ranks[2]]
    assert "never let go of Python's GIL" in stuck["sources"]["steps"]["reason"]
    assert stuck["detach"]["state"] == "pending" and "GIL" in stuck["detach"]["note"]
    working, resting, blocked = (report.by_pid[ranks[rank]]["python_threads"][0] for rank in range(3))
    assert not working["idle"] and working["on_cpu_ns"] > 0
    assert resting["idle"]
    assert blocked["gil_ns"] == blocked["total_ns"] and blocked["on_cpu_ns"] < blocked["total_ns"]


@pytest.mark.parametrize("replaced", [False, True], ids=["deleted", "replaced"])
def test_the_mapped_interpreter_and_libc_count_and_not_the_files(
    start_job, gputap, worker, tmp_path, replaced
):
    libc = next(
        line.split()[-1] for line in proc.mappings(worker.pid) if "/libc.so" in line or "/libc-" in line
    )
    copies = [Path(shutil.copy(sys.executable, tmp_path)), Path(shutil.copy(libc, tmp_path / "libc.so.6"))]
    env = {"LD_LIBRARY_PATH": tmp_path, "PYTHONHOME": sysconfig.get_config_var("prefix")}
    job = start_job(copies[0], SCRIPTS / "worker.py", env=env)
    for copy in copies:
        copy.unlink()
        assert any(line.endswith(f"{copy} (deleted)") for line in proc.mappings(job.pid))
        if replaced:
            shutil.copy(built("waiter"), copy)
    process = gputap.record("-p", job.pid).only
    assert_probe_ran(process)
    assert_sampled(process)
    assert_unharmed(job)


def test_with_only_sources_from_outside_nothing_enters_the_job(worker, gputap):
    process = gputap.record("-p", worker.pid, "--only", "python", "--with", "metrics").only
    assert_sampled(process)
    assert process["sources"]["kernels"]["state"] == process["sources"]["cuda"]["state"] == "off"
    assert not proc.has_probe_library(worker.pid)


LIGHT = {"kernels", "python", "steps", "metrics", "code"}
DEFAULT = LIGHT | {"cuda", "torch", "nvtx"}


@pytest.mark.parametrize(
    ("options", "chosen"),
    [
        ("", DEFAULT),
        ("--preset light", LIGHT),
        ("--preset light --with cuda --with shapes", LIGHT | {"cuda", "shapes", "torch"}),
        (
            "--preset full --without python --without torch",
            DEFAULT - {"python", "torch"} | {"pycalls", "memory", "cpu", "syscalls", "net"},
        ),
        ("--only metrics", {"metrics"}),
    ],
)
def test_presets_and_options_choose_the_sources(worker, gputap, options, chosen):
    sources = gputap.record("-p", worker.pid, *options.split(), duration="1ms").only["sources"]
    assert {name for name, source in sources.items() if source["state"] != "off"} == chosen
