"""How the zoo keeps a job: NAME/faulty and NAME/healthy are profiles, and NAME/job.json describes them."""

import json
import re
import shutil
from pathlib import Path
from typing import Any

from options import ROOT

KEPT = ROOT / "tests/fixtures/zoo"


def _derived_tables() -> set[str]:
    schema = (ROOT / "src/store/schema.h").read_text()
    derived = schema[schema.index("What is derived from it") : schema.index("TABLE_COUNT,")]
    return {name.lower() for name in re.findall(r"TABLE_(\w+),", derived)}


def drop_summaries(profile: Path) -> None:
    """A reader then derives them with its own code, so that a kept profile tests today's summaries."""
    manifest = json.loads((profile / "manifest.json").read_text())
    for table in _derived_tables():
        shutil.rmtree(profile / table, ignore_errors=True)
        for process in manifest["processes"]:
            process["tables"].pop(table, None)
    (profile / "manifest.json").write_text(json.dumps(manifest) + "\n")


def describe(folder: Path, facts: dict[str, Any]) -> None:
    """Adds to the job's description."""
    path = folder / "job.json"
    known = json.loads(path.read_text()) if path.exists() else {}
    path.write_text(json.dumps(known | facts, indent=1) + "\n")
