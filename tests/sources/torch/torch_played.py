"""One PyTorch job plays its scenes under torch.profiler, and again under gputap."""

import collections
import contextlib
import json
import os
from pathlib import Path

import pytest

from support.child import Child
from support.gputap import Gputap
from support.paths import dependency

SCENES = Path(__file__).with_name("torch_scenes.py")
ONLY_TORCH = ("--preset", "light", "--without", "kernels,python,steps,metrics,code", "--with")
ARITHMETIC = [
    "products",
    "vectors",
    "autocast",
    "convolution",
    "grouped",
    "transposed",
    "attention",
    "causal",
]
COMPARED = [*ARITHMETIC, "odd_inputs", "failure", "nesting"]
QUIET = {"OMP_NUM_THREADS": 1, "PYTHONWARNINGS": "ignore"}


def python_of(environment):
    """GPUTAP_TORCH_PYTHON puts another release in place of the usual one."""
    other = os.environ.get("GPUTAP_TORCH_PYTHON") if environment == "torch" else None
    return other or dependency(f"{environment}/bin/python")


@contextlib.contextmanager
def shared_tools(folders):
    """`start` and `gputap`, for a fixture that outlives a test."""
    with contextlib.ExitStack() as stack:

        def start(*command, **options):
            child = Child(command, folders.mktemp("output"), **options)
            stack.callback(child.end)
            return child

        yield start, Gputap(start, folders.mktemp("profiles"))


def about(number):
    """JSON has six digits of it."""
    return pytest.approx(number, rel=1e-5)


def tell(job, *words):
    return json.loads(job.ask(" ".join(map(str, words)), "done"))


def spans_by_scene(spans, scenes):
    """The spans that start within each scene's range, in order."""
    found = collections.defaultdict(list)
    for scene in (span for span in spans if span["name"] in scenes and span["kind"] == "annotation"):
        found[scene["name"]] += [
            span
            for span in spans
            if span is not scene and scene["start_ns"] <= span["start_ns"] < scene["end_ns"]
        ]
    return found


def read_spans(gputap, profile):
    rows = gputap.query(
        profile,
        "SELECT * REPLACE (args::VARCHAR AS args) FROM named_spans"
        " WHERE category IN ('cpu_op', 'user_annotation') ORDER BY start_ns, end_ns DESC, external_id",
    )
    return [{**row, "args": json.loads(row["args"] or "{}")} for row in rows]


class Played:
    """The job's loader searches the folder `libraries`, which starts empty."""

    def __init__(self, start, gputap, libraries):
        more_scenes = ["threads", "handed_over", "uncounted", "exotic", "compile_once"]
        self.libraries = libraries
        self.gputap, self.trace = gputap, gputap.new_folder().with_suffix(".json")
        self.job = job = start(python_of("torch"), SCENES, env={**QUIET, "LD_LIBRARY_PATH": libraries})
        job.wait_for_line("ready")
        self.digests = [tell(job, "profile", self.trace, *COMPARED)]
        tell(job, "run", *more_scenes)
        tell(job, "enter", "open_at_attach")
        recording = gputap.begin("-p", job.pid, *ONLY_TORCH, "shapes").wait_until_recording()
        tell(job, "leave")
        self.digests.append(tell(job, "run", *COMPARED))
        tell(job, "run", *more_scenes)
        self.brackets = tell(job, "bracket")
        tell(job, "enter", "open_at_stop")
        self.report = recording.stop()
        tell(job, "leave")
        self.digests.append(tell(job, "run", *COMPARED))
        self.process = self.report.by_pid[job.pid]
        self.spans = read_spans(gputap, self.report.folder)
        self.scenes = spans_by_scene(self.spans, COMPARED + more_scenes)
        self.profiled_scenes = spans_by_scene(read_spans(gputap, self.trace), COMPARED)

    def query(self, sql):
        return self.gputap.query(self.report.folder, sql)
