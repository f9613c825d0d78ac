"""The operating system's part in a comparison of jobs that use a GPU."""

import os
import sys
from pathlib import Path

import pytest

from support.comparing import QUEUED, compare
from support.paths import ROOT, needs_root
from support.waiting import wait_for


def scheduled_ns(pid):
    """Its main thread's time on a CPU, and in the run queue."""
    return [int(word) for word in Path(f"/proc/{pid}/schedstat").read_text().split()[:2]]


@needs_root
def test_a_launching_thread_that_has_no_cpu_delays_the_gpu(gputap, gpu_job, trace, start_job):
    job = gpu_job()
    rival = start_job(sys.executable, ROOT / "tests/compare/crowded_job.py")
    recording = trace(job, "--only", "kernels,cuda,cpu")
    os.sched_setaffinity(job.pid, os.sched_getaffinity(rival.pid))
    start = scheduled_ns(job.pid)

    def has_run_and_waited():
        job.do("launch=3000 sync")
        return all(now - then > 25_000_000 for now, then in zip(scheduled_ns(job.pid), start))

    wait_for(has_run_and_waited, "the job to run, and to wait for its CPU")
    folder = recording.stop().folder
    result = compare(gputap, folder, folder)
    (expected,) = gputap.query(
        folder,
        f"""SELECT sum(greatest(0, least(w.end_ns, g.end_ns, g.launch_end_ns)
                                   - greatest(w.start_ns, g.start_ns))) AS ns
            FROM gaps g JOIN {QUEUED} w ON w.end_ns > g.start_ns AND w.start_ns < g.end_ns
            WHERE tid = {job.pid}""",
    )
    assert result["per"] == "recording"
    assert result.part("os_delay")["a_ns"] == pytest.approx(expected["ns"], abs=1)
    assert expected["ns"] > 0
