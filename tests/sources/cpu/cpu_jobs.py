"""What the tests of the source `cpu` share."""

import collections
import json
import shutil
from pathlib import Path

import pytest

from support import proc
from support.paths import BUILD

ONLY_CPU = ("--only", "cpu")
PYTHON_JOB = Path(__file__).with_name("known_python.py")
AS_NOBODY = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")
MS = 1_000_000

Stack = collections.namedtuple("Stack", "tid thread frames python samples on_cpu_ns kernel_ns blocked_ns")
STACKS = """
SELECT tid, name, frames, python, samples, s.on_cpu_ns, kernel_ns, s.blocked_ns
FROM cpu_summary s JOIN thread_names USING (process, tid) JOIN (
    SELECT process, stack_id, to_json(list(function ORDER BY depth DESC))::VARCHAR AS frames
    FROM native_stack_frames GROUP BY ALL
) USING (process, stack_id)
"""


def built(name):
    path = BUILD / "tests/sources/cpu" / name
    return path if path.exists() else pytest.skip(f"{name} was not built, which needs a C++ compiler")


def copy_to(folder, *paths):
    return [Path(shutil.copy(path, folder)) for path in paths]


def play(gputap, job, *scenes, pid=None, **options):
    """Records the job while it plays the scenes."""
    recording = gputap.begin("-p", pid or job.pid, *ONLY_CPU, **options).wait_until_recording()
    for scene in scenes:
        job.ask(scene, "done")
    return recording.stop()


def stacks(gputap, report):
    """Each stack of each thread. Frames are outermost first, without parameters and the namespace."""
    rows = [Stack(*row.values()) for row in gputap.query(report.folder, STACKS)]
    return [
        row._replace(frames=[name.split("(")[0].split("scenes::")[-1] for name in json.loads(row.frames)])
        for row in rows
    ]


def has(stack, *names):
    """Whether the stack has these frames in this order, with any others between them."""
    frames = iter(stack.frames)
    return all(name in frames for name in names)


def on_cpu(found, *names):
    return sum(stack.on_cpu_ns for stack in found if has(stack, *names))


def blocked(found, *names):
    return sum(stack.blocked_ns for stack in found if has(stack, *names))


def of_thread(found, name):
    return [stack for stack in found if stack.thread == name]


def schedstat(pid):
    """The time on a CPU, the time in the run queue and the switches of each thread, by its name."""
    return {
        status["Name"]: [int(word) for word in Path(f"/proc/{pid}/task/{tid}/schedstat").read_text().split()]
        for tid, status in proc.threads(pid).items()
    }
