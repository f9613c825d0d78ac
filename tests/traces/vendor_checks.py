"""Looks at what an importer made of a file."""

import functools
import json
from collections import Counter, defaultdict

from support.paths import shared


class Imported:
    """A file's report, and the rows of its stored profile."""

    def __init__(self, gputap, path):
        self._gputap, self._folder = gputap, gputap.new_folder()
        gputap.run("import", path, "-o", self._folder)
        self.report = gputap.report(self._folder)

    def query(self, sql):
        return json.loads(self._gputap.run("query", "--format", "json", self._folder, sql).stdout)

    @functools.cached_property
    def _texts(self):
        rows = self.query("SELECT 'names' AS t, * FROM names UNION ALL SELECT 'args', * FROM args")
        return {(row["t"], row["process"], row["id"]): row["text"] for row in rows}

    def _value(self, row, column):
        if column == "args":
            return json.loads(self._texts.get(("args", row["process"], row["args_id"]), "{}"))
        if column in row:
            return row[column]
        return self._texts.get(("names", row["process"], row[f"{column}_id"]))

    def rows(self, table, columns):
        """Tuples of the columns, in order of time. "name" gives the text of "name_id", and so on."""
        rows = self.query(f"SELECT * FROM {table} ORDER BY 1, 2, 3")
        return [tuple(self._value(row, column) for column in columns.split()) for row in rows]


def assert_matches_expected(report, name):
    """The expected values are sums over the file's processes."""
    expected = json.loads(shared(f"traces/expected/{name}.json").read_text())
    processes = report["processes"]
    for key in ("gpu_events", "gpu_time"):
        assert {part: sum(p[key][part] for p in processes) for part in expected[key]} == expected[key]
    assert sum(p["gpu_events_dropped"] for p in processes) == expected["gpu_events_dropped"]
    devices = {device: times for p in processes for device, times in p["devices"].items()}
    assert {d: {key: times[key] for key in expected["gpu_time"]} for d, times in devices.items()} == expected[
        "devices"
    ]
    kernels = defaultdict(list)
    for kernel in (kernel for p in processes for kernel in p["top_kernels"]):
        kernels[kernel["name"]].append(kernel)
    joins = {"count": sum, "total_ns": sum, "min_ns": min, "max_ns": max}
    top = [
        {"name": name, **{key: join(part[key] for part in parts) for key, join in joins.items()}}
        for name, parts in kernels.items()
    ]
    assert sorted(top, key=lambda k: (-k["total_ns"], k["name"]))[:10] == expected["top_kernels"]
    assert {(len(p["steps"]), p["rank"]) for p in processes} == {(expected["steps"], expected["rank"])}


def same_rows(found, expected):
    assert Counter(found) == Counter(expected)


def warning(report, *words):
    """The one warning that has all the words."""
    (found,) = [text for text in report["warnings"] if all(word in text for word in words)]
    return found


def refusal(gputap, path):
    return gputap.run("report", path, status=1).stderr


def without_origin(report):
    return [{**process, "origin": None} for process in report["processes"]]
