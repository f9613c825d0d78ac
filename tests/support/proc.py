"""What /proc says about a process."""

import contextlib
import os
from pathlib import Path

from support.waiting import wait_for

GONE = (FileNotFoundError, ProcessLookupError)


def status(pid, tid=None):
    text = Path(f"/proc/{pid}/task/{tid or pid}/status").read_text(errors="replace")
    return {key: value.strip() for key, _, value in (line.partition(":") for line in text.splitlines())}


def state(pid):
    """R, S, T, Z and so on; None once it is gone."""
    with contextlib.suppress(*GONE):
        return status(pid)["State"][0]


def threads(pid):
    """Each thread's status, by its id."""
    found = {}
    for tid in os.listdir(f"/proc/{pid}/task"):
        with contextlib.suppress(*GONE):
            found[int(tid)] = status(pid, tid)
    return found


def children(pid):
    """Oldest first. The children file is not in every kernel, so this reads each process's parent."""
    found = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(*GONE):
            fields = Path(f"/proc/{name}/stat").read_bytes().rpartition(b")")[2].split()
            if int(fields[1]) == pid:
                found.append((int(fields[19]), int(name)))
    return [child for _, child in sorted(found)]


def descendants(pid):
    return [each for child in children(pid) for each in (child, *descendants(child))]


def descriptors(pid):
    """What each open descriptor refers to."""
    found = []
    for fd in os.listdir(f"/proc/{pid}/fd"):
        with contextlib.suppress(*GONE):
            found.append(os.readlink(f"/proc/{pid}/fd/{fd}"))
    return sorted(found)


def mappings(pid):
    return Path(f"/proc/{pid}/maps").read_text(errors="replace").splitlines()


def has_probe_library(pid):
    """True from the first attach on: the library stays, inert."""
    return any("/memfd:gputap" in line and line.split()[1] == "r-xp" for line in mappings(pid))


def has_probe_thread(pid):
    return any(thread["Name"].startswith("gputap") for thread in threads(pid).values())


def probe_leftovers(pid):
    """The probe's threads, descriptors and shared memory."""
    return [
        *(f"thread {tid}" for tid, thread in threads(pid).items() if thread["Name"].startswith("gputap")),
        *(target for target in descriptors(pid) if "/memfd:gputap" in target),
        *(line for line in mappings(pid) if "/memfd:gputap" in line and line.split()[1].endswith("s")),
    ]


def assert_runs_free(pid):
    for tid, thread in threads(pid).items():
        assert thread["TracerPid"] == "0", f"thread {tid} is traced"
        assert thread["State"][0] not in "Tt", f"thread {tid} is stopped"
    assert state(pid) != "Z", "the job is dead"


def assert_let_go(pid):
    """The job runs free at once, and the probe removes itself."""
    assert_runs_free(pid)
    wait_for(lambda: not probe_leftovers(pid), "the probe to remove itself")
