"""Plays the scenes of pycalls_scenes.py, and reads back the calls that were recorded."""

import collections
import contextlib
import itertools
import json
import os
import sys
from pathlib import Path

import pytest

from support.child import Child
from support.gputap import Gputap
from support.paths import dependency

HERE = Path(__file__).parent
SCENES = HERE / "pycalls_scenes.py"
VERSIONS = [f"3.{minor}" for minor in range(8, 15)]
# More interpreters to test, separated like PATH.
EXTRA = [path for path in os.environ.get("GPUTAP_TEST_PYTHONS", "").split(os.pathsep) if path]
ONLY_PYCALLS = ("--preset", "light", "--with", "pycalls", "--without", "kernels,metrics")

each_python = pytest.mark.parametrize("python", [*VERSIONS, *EXTRA], indirect=True)
# One for each kind of hook.
two_pythons = pytest.mark.parametrize("python", ["3.11", "3.12"], indirect=True)


def find_python(name):
    if name == "system":
        return sys.executable
    return dependency(f"python{name}/bin/python") if name in VERSIONS else name


def play(job, scene):
    return json.loads(job.ask(scene, "played"))


@contextlib.contextmanager
def lasting_tools(tmp_path_factory):
    """The fixtures `start` and `gputap`, for a fixture that outlives one test."""
    with contextlib.ExitStack() as stack:

        def start(*command, **options):
            child = Child(command, tmp_path_factory.mktemp("output"), **options)
            stack.callback(child.end)
            return child

        yield start, Gputap(start, tmp_path_factory.mktemp("profiles"))


class Call(dict):
    def __repr__(self):
        return repr({**self, "caller": ...})


class Calls(list):
    """Every call of a profile, each with its `caller`. Reading them proves that they nest."""

    def __init__(self, gputap, report):
        rows = gputap.query(report.folder, "FROM python_calls ORDER BY tid, start_ns, end_ns DESC")
        super().__init__(map(Call, rows))
        self.index_of, stack = {id(call): index for index, call in enumerate(self)}, []
        for call in self:
            while stack and (stack[-1]["tid"] != call["tid"] or stack[-1]["end_ns"] <= call["start_ns"]):
                stack.pop()
            assert not stack or call["end_ns"] <= stack[-1]["end_ns"], (call, stack[-1])
            call["short"] = (call["function"] or call["name"]).rpartition(".")[2]
            call["caller"] = stack[-1] if stack else None
            stack.append(call)

    def named(self, name):
        return [call for call in self if call["short"] == name]

    def tree(self, scene, file=SCENES):
        """How often each path of calls was taken from a function, through the functions of one file."""
        paths = collections.Counter()
        for root in self.named(scene):
            first = self.index_of[id(root)] + 1
            for call in itertools.takewhile(lambda call, root=root: is_within(call, root), self[first:]):
                if call["file"] == str(file):
                    paths[" ".join(path_of(call, file)[len(path_of(root, file)) :])] += 1
        return dict(paths)


def is_within(call, outer):
    return call["tid"] == outer["tid"] and call["end_ns"] <= outer["end_ns"]


def path_of(call, file=SCENES):
    path = []
    while call:
        if call["file"] == str(file):
            path.append(call["short"])
        call = call["caller"]
    return path[::-1]
