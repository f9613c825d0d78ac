"""The options that the benchmarks share."""

import argparse
import os
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def executable(text: str) -> Path:
    if not os.access(text, os.X_OK):
        raise argparse.ArgumentTypeError(f"{text} is not an executable; run `make`, or name another")
    return Path(text).resolve()


def make_parser(
    description: str | None, *, rounds: bool = False, traces: bool = False
) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    add = parser.add_argument
    add("--gputap", type=executable, default=str(ROOT / "build/gputap"), metavar="PATH")
    if traces:
        add(
            "--traces",
            type=Path,
            default=ROOT.parent / "shared/traces",
            metavar="DIR",
            help="the trace corpus",
        )
    if rounds:
        add(
            "--rounds",
            type=int,
            choices=range(1, 100),
            default=3,
            metavar="N",
            help="runs of each (default 3)",
        )
    return parser


def skip_without_corpus(traces: Path) -> None:
    if not (traces / "enlarge.py").exists():
        print(f"skipped: the trace corpus is not at {traces}; --traces names another place", file=sys.stderr)
        sys.exit(0)
