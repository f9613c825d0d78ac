"""The RDMA verbs calls of the source `net`, in the real libibverbs and a double of a provider."""

import os
import signal

import pytest

from support.paths import BUILD, needs_root
from support.waiting import wait_for

DOUBLE = BUILD / "tests/sources/io/libverbs_double.so"
URETPROBE = 335
KERNEL = tuple(int(part) for part in os.uname().release.split(".")[:2])

pytestmark = [
    needs_root,
    pytest.mark.skipif(not DOUBLE.exists(), reason="needs libibverbs-dev"),
    pytest.mark.skipif(KERNEL < (6, 10), reason="needs Linux 6.10"),
]


def spans(lab, report):
    return lab.gputap.query(report.folder, "FROM named_spans WHERE category = 'verbs' ORDER BY start_ns")


def test_calls_are_spans_and_only_the_job_is_probed(lab):
    job, bystander = lab.job(), lab.job()
    for each in (job, bystander):
        each.load_verbs(DOUBLE, lab.folder())
    recording = lab.begin("syscalls,net", job.pid)
    wait_for(job.sends_are_probed, "the provider to be found")
    assert not bystander.has_breakpoint("ibv_reg_mr") and not bystander.sends_are_probed()
    for each in (job, bystander):
        each.verb("ibv_get_device_list", None)
        assert each.verb("fail_to_register", 8192)
        assert each.verb("post", 3) == 3
    report = recording.stop()
    assert not job.has_breakpoint("ibv_reg_mr") and not job.sends_are_probed()
    rows = spans(lab, report)
    assert [row["name"] for row in rows] == [
        "ibv_get_device_list",
        "ibv_reg_mr",
        *["ibv_post_recv", "ibv_post_send"] * 3,
    ]
    assert rows[1]["args"] == {"bytes": 8192}
    assert all(row["duration_ns"] > 0 and row["tid"] != job.pid for row in rows)
    assert {call["name"]: call["count"] for call in report.only["top_verbs"]}["ibv_post_send"] == 3
    assert f"syscall_{URETPROBE}" not in {call["name"] for call in report.only["top_syscalls"]}


def test_a_library_that_comes_late_is_found_and_busy_calls_are_let_go(lab):
    """Under a filter that kills for the system call by which a probed function returns."""
    job = lab.job(BUILD / "tests/live/sandbox", "kill", URETPROBE)
    recording = lab.begin("net", job.pid)
    job.load_verbs(DOUBLE, lab.folder())
    wait_for(
        lambda: job.verb("ibv_get_device_list", None) is not None and job.sends_are_probed(), "the probes"
    )
    wait_for(lambda: job.verb("post", 2000) and not job.sends_are_probed(), "the probes to go")
    assert job.has_breakpoint("ibv_reg_mr")
    assert "only until they passed" in recording.stop().only["sources"]["net"]["reason"]
    assert job.child.finish() == 0


def test_killing_gputap_removes_the_probes(lab):
    job = lab.job()
    job.load_verbs(DOUBLE, lab.folder())
    recording = lab.begin("net", job.pid)
    assert job.has_breakpoint("ibv_reg_mr")
    recording.child.signal(signal.SIGKILL)
    wait_for(lambda: not job.has_breakpoint("ibv_reg_mr") and not job.sends_are_probed(), "the probes to go")
    assert job.verb("post", 1) == 1
