import sys

from support.paths import ROOT

sys.path += [str(ROOT / "tests/live"), str(ROOT / "tests/fleet")]
