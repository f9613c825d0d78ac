"""`doctor --self-test` on the real card."""

import sysconfig
from pathlib import Path


def test_the_self_test_passes(gputap):
    from_pip = sorted(Path(sysconfig.get_path("purelib")).glob("nvidia/**/libcupti.so.1?"))
    said = gputap.run("doctor", "--self-test", *(("--cupti", from_pip[-1]) if from_pip else ())).stdout
    subjects = ["kernels", "clock", "copies", "cuda", "card", "metrics", "detach", "again", "job"]
    assert [line.split()[:2] for line in said.splitlines()[1:]] == [["yes", subject] for subject in subjects]
