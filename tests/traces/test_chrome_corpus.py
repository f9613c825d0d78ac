"""Real traces, against the values that their reference script gives."""

import csv
import json

import pytest

from support.paths import SHARED, shared

# What a file's own content calls for. No other warning may appear.
EXPECTED_WARNINGS = ("no gpu", "no launch", "lack one side")


def chrome_files():
    manifest = SHARED / "traces/manifest.tsv"
    if not manifest.exists():
        return ["corpus"]
    rows = csv.DictReader(manifest.read_text().splitlines(), delimiter="\t")
    return [row["file"] for row in rows if row["format"] in ("kineto", "chrome-trace")]


def part_of(found, expected):
    """What `found` has for the keys of `expected`, since a report has more."""
    if isinstance(expected, dict):
        return {key: part_of(found[key], value) for key, value in expected.items()}
    if isinstance(expected, list):
        return [part_of(*pair) for pair in zip(found, expected, strict=False)]
    return found


@pytest.mark.parametrize("name", chrome_files())
def test_every_value_matches(gputap, name):
    expected = json.loads(shared(f"traces/expected/{name}.json").read_text())
    report = gputap.report(shared(f"traces/files/{name}"))
    found = {**report.only, "steps": len(report.only["steps"])}
    assert part_of(found, expected) == expected
    assert found["devices"].keys() == expected["devices"].keys()
    assert [w for w in report["warnings"] if not any(cause in w.lower() for cause in EXPECTED_WARNINGS)] == []
