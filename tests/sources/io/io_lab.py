"""Jobs and captures that several tests share."""

import contextlib
import json
import sys
from pathlib import Path

from support import proc
from support.child import Child
from support.gputap import Gputap
from support.waiting import wait_for

JOB = Path(__file__).with_name("io_job.py")


class Job:
    """job.name(arguments) calls that function of io_job.py."""

    def __init__(self, child):
        self.child = child
        child.wait_for_line("ready")
        self.pid = [child.pid, *proc.descendants(child.pid)][-1]

    def __getattr__(self, name):
        return lambda *arguments: json.loads(
            self.child.ask(json.dumps([name, *arguments], default=str), "done")
        )

    def wait_until_blocked(self, tid, number):
        call = Path(f"/proc/{self.pid}/task/{tid}/syscall")
        wait_for(lambda: call.read_text().startswith(f"{number} "), f"thread {tid} to block")
        return tid


class Lab(contextlib.ExitStack):
    def __init__(self, folders):
        super().__init__()
        self._folders = folders
        self.gputap = Gputap(self.start, self.folder())

    def folder(self):
        return self._folders.mktemp("io")

    def start(self, *command, **options):
        child = Child(command, self.folder(), **options)
        self.callback(child.end)
        return child

    def job(self, *wrapper, script=JOB):
        return Job(self.start(*wrapper, sys.executable, "-S", script))

    def begin(self, sources, *pids, **options):
        """Records these sources alone, so that nothing is loaded into the job."""
        listed = ",".join(map(str, pids))
        return self.gputap.begin("-p", listed, "--only", sources, **options).wait_until_recording()


def programs_held(pid):
    """The ids of the eBPF programs that a process holds."""
    texts = [
        path.read_text() for path in Path(f"/proc/{pid}/fdinfo").iterdir() if "bpf" in link(pid, path.name)
    ]
    return {
        int(line.split()[1]) for text in texts for line in text.splitlines() if line.startswith("prog_id")
    }


def link(pid, fd):
    with contextlib.suppress(FileNotFoundError):
        return str(Path(f"/proc/{pid}/fd/{fd}").readlink())
    return ""
