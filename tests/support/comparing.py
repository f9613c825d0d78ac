"""Runs `gputap compare --json`."""

import json

# When threads could have run, and had no CPU.
QUEUED = """(SELECT tid, end_ns, CASE WHEN kind = 'preempted' THEN start_ns
                ELSE greatest(start_ns, end_ns - greatest(coalesce(queued_ns, 0), 0)) END AS start_ns
             FROM cpu_waits)"""


class Comparison(dict):
    def __init__(self, child):
        super().__init__(json.loads(child.stdout))
        self.stderr = child.stderr
        self.reasons = [reason["kind"] for reason in self["reasons"] if reason["kind"] != "finding"]
        self.finding = next((r["text"] for r in self["reasons"] if r["kind"] == "finding"), None)
        self.cautions = [caution["kind"] for caution in self["cautions"]]

    def part(self, name):
        return next(part for part in self["parts"] if part["name"] == name)

    def row(self, kind, name):
        return next(row for row in self["differences"][kind]["rows"] if row["name"] == name)


def compare(gputap, *arguments, status=0):
    """Whatever is compared, the parts must add up."""
    result = Comparison(gputap.run("compare", "--json", *arguments, status=status))
    for key in "a_ns", "b_ns", "difference_ns":
        assert sum(part[key] or 0 for part in result["parts"]) == result["total"][key]
    assert all((part["difference_ns"] is None) == bool(part["unknown_because"]) for part in result["parts"])
    return result
