"""Captures of the source `metrics` alone."""

import json
import sys
from pathlib import Path

JOB = (sys.executable, Path(__file__).with_name("metrics_job.py"))
ONLY_METRICS = ("--only", "metrics")


def begin(gputap, pids, *arguments, **options):
    return gputap.begin("-p", pids, *ONLY_METRICS, *arguments, **options).wait_until_recording()


def await_rows(gputap, recording, name, having="count(*) > 0", processes=1):
    """Waits until what is on disk of a running capture holds such a series, in that many processes."""
    sql = f"SELECT process FROM counter_values WHERE name = '{name}' GROUP BY process HAVING {having}"

    def are_there():
        query = gputap.run("query", recording.folder, sql, "--format", "json", status=None)
        return query.status == 0 and len(json.loads(query.stdout)) >= processes

    recording.child.wait_until(are_there, f"{name} had {having}")


def figures(process, series=None):
    return {row["name"]: row for row in process["metrics"] if row["series"] == series}


def lacks(process):
    assert process["sources"]["metrics"]["state"] == "on", process["sources"]
    return process["sources"]["metrics"]["reason"] or ""


def text_of(gputap, report):
    return " ".join(gputap.run("report", report.folder).stdout.split())


def mounted(folder, over):
    """A wrapper that shows the folder in place of another, in a mount namespace of its own."""
    return ("unshare", "--mount", "sh", "-c", f'mount --bind {folder} {over} && exec "$@"', "sh")


def write(path, text):
    """At once, as the kernel's files change."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.with_name("partial").write_text(f"{text}\n")
    path.with_name("partial").replace(path)
