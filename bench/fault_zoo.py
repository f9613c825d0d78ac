"""Records the fault zoo, and scores the rules on it. Without a GPU, it scores the kept profiles."""

import sys
from importlib.util import find_spec
from pathlib import Path

from harness.workloads import find_gpu
from options import ROOT, make_parser
from zoo.catalogue import JOBS
from zoo.profiles import KEPT
from zoo.recording import Session
from zoo.score import print_scores, score_all


def main() -> int:
    by_name = {job.name: job for job in JOBS}
    parser = make_parser(__doc__)
    add = parser.add_argument
    add("--jobs", nargs="+", choices=by_name, metavar="NAME", help="record these, with or without a GPU")
    add("-o", "--output", type=Path, default=ROOT / "build/zoo", metavar="DIR", help="where profiles go")
    add("--score", type=Path, metavar="DIR", help="record nothing, and score the profiles in DIR")
    options = parser.parse_args()
    if options.score or not (options.jobs or find_gpu()):
        print_scores(score_all(options.gputap, options.score or KEPT))
        return 0
    if not find_spec("torch"):
        parser.error(f"{sys.executable} has no PyTorch; run this with the Python that your jobs use")
    session = Session(options.gputap, options.output)
    session.record([by_name[name] for name in options.jobs or by_name])
    print_scores(score_all(options.gputap, options.output))
    return 1 if session.failures else 0


if __name__ == "__main__":
    sys.exit(main())
