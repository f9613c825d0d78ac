"""Runs clang-tidy on each file, unless it has passed before with exactly the same inputs."""

import argparse
import functools
import hashlib
import json
import os
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "gputap/tidy"
BATCH = 4
COMPILER_OPTIONS = [
    # The build's flags are gcc's, and its warnings are gcc's to give.
    *("-w", "-Qunused-arguments", "-fno-caret-diagnostics"),
    # A tenth of the analyzer's usual steps for each function, as a few would else take most of CI's time.
    *("-Xclang", "-analyzer-config", "-Xclang", "max-nodes=22500"),
    f"-idirafter{ROOT}/.deps/cuda13/targets/x86_64-linux/include",
]


@functools.cache
def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def inputs_by_source(build: Path) -> dict[Path, list[str]]:
    """Each command that compiles a source, and the content of every file that it read."""
    listing = subprocess.check_output(["ninja", "-C", build, "-t", "deps"], text=True)
    entries = (entry.splitlines() for entry in listing.strip().split("\n\n"))
    files_read = {head.partition(":")[0]: names for head, *names in entries if head.endswith("(VALID)")}
    inputs, unbuilt = defaultdict(list), set()
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = (build / entry["file"]).resolve()
        if entry["output"] not in files_read:
            unbuilt.add(source)
            continue
        inputs[source].append(entry["command"].replace(str(ROOT), ""))
        inputs[source] += [digest(build / name.strip()) for name in files_read[entry["output"]]]
    return {source: facts for source, facts in inputs.items() if source not in unbuilt}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build that is up to date")
    parser.add_argument("files", type=Path, nargs="+")
    options = parser.parse_args()
    inputs = inputs_by_source(options.build)
    tools = [subprocess.check_output(["clang-tidy", "--version"], text=True), digest(Path(__file__))]
    command = ["clang-tidy", "--quiet", "-p", options.build, *(f"--extra-arg={a}" for a in COMPILER_OPTIONS)]
    PASSED.mkdir(parents=True, exist_ok=True)

    def stamp(source: Path) -> Path:
        settings = [digest(path) for folder in source.parents for path in folder.glob(".clang-tidy")]
        return PASSED / hashlib.sha256(json.dumps([tools, settings, inputs[source]]).encode()).hexdigest()

    def check(sources: list[Path]) -> bool:
        if subprocess.call([*command, *sources]):
            return False
        for source in inputs.keys() & sources:
            stamp(source).touch()
        return True

    due = [
        path for path in map(Path.resolve, options.files) if path not in inputs or not stamp(path).exists()
    ]
    print(
        f"{len(options.files) - len(due)} of {len(options.files)} files have passed as they are", flush=True
    )
    batches = [due[start : start + BATCH] for start in range(0, len(due), BATCH)]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return 0 if all(list(pool.map(check, batches))) else 1


if __name__ == "__main__":
    sys.exit(main())
