"""A `gputap watch` under test, and the job of tests/watch/troubled_job.py."""

import json
import sys

from support.gputap import finish
from support.paths import ROOT, dependency
from support.waiting import wait_for

JOB = ROOT / "tests/watch/troubled_job.py"
SERVER = (sys.executable, JOB, "server")
AT_HANDLE = ("--step-at", "__main__:handle")
# The tests' slowdowns are twentyfold, so that a busy machine's are none.
QUICK = ("--for", "400ms", "--slower", "400%", "--stall", "1500ms")


def trainer():
    return dependency("torch/bin/python"), JOB, "trainer"


def rank_variables(rank, world_size, port):
    return {
        "RANK": rank,
        "WORLD_SIZE": world_size,
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": port,
        "GLOO_SOCKET_IFNAME": "lo",
    }


def tell(job, statement="pass"):
    """Returns how many steps it has made."""
    return int(job.ask(statement, "done"))


def wait_for_steps(job, count=3):
    wanted = tell(job) + count
    wait_for(lambda: tell(job) >= wanted, "the job to go on")


def stuck_line():
    return 1 + next(i for i, line in enumerate(JOB.read_text().splitlines()) if "# stuck here" in line)


class Watch:
    def __init__(self, gputap, *arguments, folder=None, **options):
        self.folder = folder or gputap.new_folder()
        self.child = gputap.start("watch", "--json", "-o", self.folder, *QUICK, *arguments, **options)

    def events(self, *names):
        return [
            event for event in map(json.loads, self.child.lines()) if not names or event["event"] in names
        ]

    def wait_for(self, name, count=1):
        self.child.wait_until(lambda: len(self.events(name)) >= count, f"event {count} {name}")
        return self.events(name)[count - 1]

    def stop(self):
        self.child.signal(2)
        finish(self.child)
