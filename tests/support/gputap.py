"""Runs the gputap under test."""

import contextlib
import itertools
import json
import re

from support.paths import GPUTAP
from support.waiting import wait_for

SANITIZER_REPORT = re.compile(r"Sanitizer|runtime error:")
LONGER_THAN_ANY_TEST = "10m"


def finish(child, status=0):
    """Waits for a gputap to end with this status (None for any) and no sanitizer's report."""
    child.wait()
    assert not SANITIZER_REPORT.search(child.stderr), child.stderr
    assert status is None or child.status == status, child
    return child


class Report(dict):
    """What --json prints, with the profile's folder."""

    def __init__(self, text, folder):
        super().__init__(json.loads(text))
        self.folder = folder

    @property
    def only(self):
        assert len(self["processes"]) == 1, self["processes"]
        return self["processes"][0]

    @property
    def by_pid(self):
        return {process["pid"]: process for process in self["processes"]}


class Recording:
    """A `gputap record --json` under way."""

    def __init__(self, child, folder):
        self.child, self.folder = child, folder

    def wait_until_recording(self):
        self.child.wait_until(lambda: "Recording" in self.child.stderr, "the capture had begun")
        return self

    def wait_for_bursts(self, count):
        """Until that many of a budget's bursts have been settled, or the capture has ended."""
        manifest = self.folder.with_suffix(".partial") / "manifest.json"

        def has_enough():
            with contextlib.suppress(FileNotFoundError):
                processes = json.loads(manifest.read_text())["processes"]
                return any(len(process["budget"]["bursts"]) > count for process in processes)

        wait_for(lambda: has_enough() or self.child.status is not None, f"{count} bursts")
        return self

    def report(self):
        return Report(finish(self.child).stdout, self.folder)

    def stop(self, signal_number=2):
        """Ends it as Ctrl-C does."""
        self.child.signal(signal_number)
        return self.report()

    def failure(self):
        """What it said in failing. It must leave no result."""
        assert finish(self.child, status=1).stdout == ""
        return self.child.stderr


class Gputap:
    """`wrapper` is a command to run gputap under; `env` and other options go to Child."""

    def __init__(self, start, folder):
        self._start = start
        self._folders = (folder / f"profile{number}" for number in itertools.count())

    def new_folder(self):
        return next(self._folders)

    def start(self, *arguments, wrapper=(), program=GPUTAP, **options):
        return self._start(*wrapper, program, *arguments, **options)

    def run(self, *arguments, status=0, **options):
        return finish(self.start(*arguments, **options), status)

    def begin(self, *arguments, duration=LONGER_THAN_ANY_TEST, folder=None, **options):
        """Starts `record --json`, as in begin("-p", pid). A duration of None leaves the option out."""
        folder = folder or self.new_folder()
        timing = ("--duration", duration) if duration else ()
        return Recording(self.start("record", "--json", "-o", folder, *timing, *arguments, **options), folder)

    def record(self, *arguments, duration="100ms", **options):
        """A whole capture that must succeed, as in record("-p", pid)."""
        return self.begin(*arguments, duration=duration, **options).report()

    def report(self, folder, **options):
        return Report(self.run("report", "--json", folder, **options).stdout, folder)

    def query(self, folder, sql):
        """The rows, each as a dict."""
        return json.loads(self.run("query", folder, sql, "--format", "json").stdout)
