"""Jobs behind namespaces, and gputap inside them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from live_jobs import SCRIPTS, WORKER, assert_probe_ran, assert_sampled, assert_unharmed, built, reason
from support import proc
from support.paths import needs_root, tool

pytestmark = needs_root

OWN_PIDS = ("unshare", "--pid", "--fork", "--kill-child", "--mount-proc")
FIRST_HOST_ID = 200000
CONTAINER_UID = 1000


def make_root(folder):
    """A root of the host's /usr and the jobs. It holds nothing of gputap, and nowhere to write."""
    for name in ("usr", "proc", "dev", "tmp", "jobs"):
        (folder / name).mkdir(parents=True)
    for name in ("bin", "lib", "lib64"):
        (folder / name).symlink_to(f"usr/{name}")
    for job in (SCRIPTS / "worker.py", built("simulation")):
        (folder / "jobs" / job.name).write_bytes(job.read_bytes())
    for path in (folder, *folder.glob("jobs"), *folder.glob("jobs/*")):
        path.chmod(0o755)
    return folder


def container_config(command):
    id_map = [{"containerID": 0, "hostID": FIRST_HOST_ID, "size": 65536}]
    return {
        "ociVersion": "1.0.2",
        "root": {"path": "root", "readonly": True},
        "process": {
            "args": command,
            "cwd": "/",
            "env": ["PATH=/usr/bin"],
            "user": {"uid": CONTAINER_UID, "gid": CONTAINER_UID},
            "noNewPrivileges": True,
        },
        "mounts": [
            {"destination": "/proc", "type": "proc", "source": "proc"},
            {"destination": "/dev", "type": "tmpfs", "source": "tmpfs", "options": ["noexec", "mode=755"]},
            {"destination": "/tmp", "type": "tmpfs", "source": "tmpfs", "options": ["noexec"]},
            {"destination": "/usr", "type": "bind", "source": "/usr", "options": ["rbind", "ro"]},
        ],
        "linux": {
            "namespaces": [{"type": kind} for kind in ("pid", "mount", "user", "ipc", "uts", "network")],
            "uidMappings": id_map,
            "gidMappings": id_map,
        },
    }


@pytest.fixture
def start_container(start_job, public_folder, tmp_path):
    bundle = public_folder / tmp_path.name
    runc = [tool("runc"), "--root", tmp_path / "state"]
    name = f"gputap-test-{os.getpid()}"

    def start_with(*command):
        make_root(bundle / "root")
        bundle.chmod(0o755)
        (bundle / "config.json").write_text(json.dumps(container_config(command)))
        job = start_job(*runc, "run", "--bundle", bundle, name)
        return job, json.loads(subprocess.check_output([*runc, "state", name]))["pid"]

    yield start_with
    subprocess.run([*runc, "delete", "--force", name], check=False, capture_output=True)


def test_python_in_a_container_is_recorded_from_the_host(start_container, gputap):
    job, pid = start_container("python3", "/jobs/worker.py")
    assert job.lines("ready") == ["1"]
    assert proc.status(pid)["Uid"].split()[0] == str(FIRST_HOST_ID + CONTAINER_UID)
    for _ in range(2):
        process = gputap.record("-p", pid).only
        assert_probe_ran(process)
        assert_sampled(process)
        assert [thread["tid"] for thread in process["python_threads"]] == [pid]
    assert not list(Path(f"/proc/{pid}/root/tmp").iterdir())
    assert_unharmed(job, pid)


def test_cpp_in_a_container_is_recorded_from_the_host(start_container, gputap):
    job, pid = start_container("/jobs/simulation")
    assert_probe_ran(gputap.record("-p", pid).only)
    proc.assert_let_go(pid)
    assert job.finish() == 0, job


def test_a_pid_namespace_is_entered_from_outside_by_the_outer_pid(start_job, gputap):
    job = start_job(*OWN_PIDS, *WORKER)
    (pid,) = proc.children(job.pid)
    process = gputap.record("-p", pid).only
    assert_probe_ran(process)
    assert_sampled(process)
    assert_unharmed(job, pid)


def test_inside_a_pid_namespace_its_own_pids_count(start_job, gputap):
    job = start_job(*OWN_PIDS, *WORKER)
    (pid,) = proc.children(job.pid)
    inside = ["nsenter", "--target", pid, "--pid", "--mount"]
    process = gputap.record("-p", 1, wrapper=inside).only
    assert process["pid"] == 1
    assert_probe_ran(process)
    assert_sampled(process)
    assert "inside a container differs" in gputap.begin("-p", pid, wrapper=inside).failure()


def test_a_proc_of_another_pid_namespace_is_refused(start_job, gputap):
    """Pid 1 would be the worker in /proc, and gputap itself to ptrace."""
    job = start_job(*OWN_PIDS, "sh", "-c", '"$@"; exit $?', "sh", *WORKER)
    shell, pid = proc.descendants(job.pid)
    mismatched = ["nsenter", "--target", shell, "--pid", "--mount", "unshare", "--pid", "--fork"]
    # LeakSanitizer needs a /proc that matches too.
    options = {"wrapper": mismatched, "env": {"ASAN_OPTIONS": "detect_leaks=0"}, "duration": "1ms"}
    message = gputap.begin("-p", job.lines("ready")[0], **options).failure()
    assert "another pid namespace" in message and "mount" in message
    assert not proc.has_probe_library(pid)


def test_a_job_with_another_clock_is_recorded_on_ours(start_job, gputap):
    if not Path("/proc/self/ns/time").exists():
        pytest.skip("this kernel has no time namespaces")
    job = start_job("unshare", "--time", "--monotonic=1000000", "--fork", *WORKER)
    pid = int(job.lines("ready")[0])
    process = gputap.record("-p", pid).only
    assert_probe_ran(process)
    python = process["sources"]["python"]
    assert process["start_ns"] <= python["start_ns"] <= python["end_ns"] <= process["end_ns"]
    assert_unharmed(job, pid)


def start_in_bare_root(start_job, tmp_path, setup):
    script = f'cd "$0" && mount --rbind /usr usr && {setup} && exec chroot . "$@"'
    command = [Path(sys.executable).resolve(), "/jobs/worker.py"]
    return start_job("unshare", "--mount", "sh", "-c", script, make_root(tmp_path / "root"), *command)


def test_a_read_only_noexec_root_is_no_obstacle(start_job, gputap, tmp_path):
    setup = 'mount -t proc proc proc && mount --rbind . . && cd "$PWD" && mount -o remount,bind,ro,noexec .'
    job = start_in_bare_root(start_job, tmp_path, setup)
    flags = os.statvfs(f"/proc/{job.pid}/root/tmp").f_flag
    assert flags & os.ST_RDONLY and flags & os.ST_NOEXEC
    process = gputap.record("-p", job.pid).only
    assert_probe_ran(process)
    assert_sampled(process)
    assert_unharmed(job)


def test_a_root_without_proc_is_named_and_still_sampled(start_job, gputap, tmp_path):
    job = start_in_bare_root(start_job, tmp_path, "true")
    process = gputap.record("-p", job.pid).only
    assert "mount /proc in the container" in reason(process, "kernels")
    assert_sampled(process)
    assert_unharmed(job)
