"""Traced Python calls beside the kernels that they launch."""

import json
from pathlib import Path

from support import proc
from test_frameworks import require

JOB = Path(__file__).parents[1] / "sources/pycalls/pycalls_torch_job.py"


def test_each_kernel_has_its_function_and_module_and_nothing_is_compiled_again(gputap, start_job):
    require("torch")
    job = start_job("python3", JOB, "cuda", "aot_eager")

    def play():
        return [json.loads(job.ask(scene, "played")) for scene in ("eager", "compiled")]

    before = play()
    recording = gputap.begin("-p", job.pid, "--with", "pycalls", "--step-at", "__main__:train_step")
    recording.wait_until_recording()
    during = play()
    report = recording.stop()
    print(gputap.run("report", report.folder).stdout)
    proc.assert_let_go(job.pid)
    assert before == during == play()
    process = report.by_pid[job.pid]
    assert (process["sources"]["pycalls"]["state"], process["sources"]["pycalls"]["dropped"]) == ("on", 0)
    assert process["detach"]["state"] == "clean", process["detach"]
    traced = {row["function"]: row for row in process["traced_python"]}
    assert traced["eager"]["gpu_events"] >= 4
    assert traced["eager"]["gpu_events"] + traced["compiled"]["gpu_events"] == process["gpu_events"]["all"]
    chain = gputap.query(report.folder, "FROM gpu_chain")
    assert {"Linear_0", "ReLU_0", "Linear_1"} <= {str(row["module"]).split()[-1] for row in chain}, chain
    assert len(gputap.query(report.folder, "FROM steps")) == 3
