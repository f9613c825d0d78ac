"""A live job's finding shows its line wherever the profile goes, after the file is gone."""

import json
import shutil
import sys
from pathlib import Path

from support.paths import ROOT

sys.path.append(str(ROOT / "tests/assist"))

from assisting import Mcp

JOB = Path(__file__).with_name("saving_job.py")
LINES = JOB.read_text().splitlines()
LINE = next(number for number, text in enumerate(LINES, 1) if text.endswith("# saves"))


def test_a_slow_steps_line_is_shown_in_every_output(start_job, gputap, tmp_path):
    script = Path(shutil.copy(JOB, tmp_path))
    job = start_job(sys.executable, script)
    report = gputap.record("-p", job.pid, "--steps", "17", "--step-at", "__main__:step", duration=None)
    script.unlink()
    finding = next(finding for finding in report["findings"] if finding["rule"] == "slow_step")
    assert finding["source"] == {"file": str(script), "line": LINE, "function": "step"}
    assert finding["excerpt"] == {
        "first_line": LINE - 4,
        "lines": LINES[LINE - 5 : LINE + 4],
        "is_newer": False,
    }

    copy = gputap.new_folder()
    gputap.run("import", report.folder, "-o", copy)
    text = gputap.run("report", copy).stdout
    assert f"  > {LINE:4} │     time.sleep(0.3)  # saves\n" in text and "were slow, and step" not in text

    server = Mcp(gputap.start("mcp", copy))
    shown = server.call("source", file=script.name, line=LINE, context=1).splitlines()
    assert shown[1:] == [f"{' >'[n == LINE]}{n:5}  {LINES[n - 1]}" for n in range(LINE - 1, LINE + 2)]
    assert json.loads(server.call("findings").splitlines()[0])["excerpt"]
    server.close()
