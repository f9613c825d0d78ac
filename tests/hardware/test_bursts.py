"""record --budget on the benchmark's jobs, which check their own outputs."""

import pytest

from support.paths import ROOT
from support.waiting import wait_for
from test_frameworks import require


@pytest.mark.parametrize("workload", ["train", "threads", "recapture"])
def test_a_job_survives_its_bursts_and_each_is_whole(start, gputap, workload):
    require("torch")
    job = start("python3", ROOT / "bench/jobs/torch_job.py", workload)
    wait_for(lambda: job.lines("ready") or job.status is not None, "the job to start", 150)
    report = gputap.record("-p", job.pid, "--budget", "40%", duration="6s")
    print(gputap.run("report", report.folder).stdout)
    process = report.by_pid[job.pid]
    assert len(process["budget"]["bursts"]) >= 3 and process["detach"]["state"] == "clean"
    assert process["gpu_events_dropped"] == 0
    assert process["gpu_events_linked"] >= 0.99 * process["gpu_events"]["all"] > 0
    if workload == "train":
        assert process["budget"]["measured"]
        counts = [step["gpu_events"] for step in process["steps"]]
        assert min(counts) >= 0.98 * max(counts)  # some steps also put the weights back
    assert job.finish() == 0, job
