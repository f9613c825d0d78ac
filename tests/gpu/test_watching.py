"""`gputap watch` keeps GPU tracing off, but for the capture of a job that still runs."""

import time

from support import proc
from support.paths import needs_root
from support.watching import Watch

STEP = "launch=2 move-memory=4096 sync"


def step_until(job, watching, event, pause_s, count=1):
    def has_come():
        job.do(STEP)
        time.sleep(pause_s)
        return len(watching.events(event)) >= count

    watching.child.wait_until(has_come, event)
    return watching.events(event)[-1]


@needs_root
def test_a_slowdown_is_traced_and_a_hang_behind_endless_work_is_not(inside, gpu_job, gputap, nvml):
    idle, job = gpu_job("load", wrapper=inside), gpu_job(wrapper=inside)
    watching = Watch(
        gputap,
        *("--all-gpu", "--step-at", "symbol:move_memory", "--preset", "light", "--duration", "1s"),
        *("--slower", "100%"),
        wrapper=inside,
        env=nvml({job.inner_pid: 1 << 30}),
    )
    step_until(job, watching, "steady", 0)
    assert job.do().subscribes == 0
    slow = step_until(job, watching, "captured", 0.2)
    assert slow["trigger"] == "slowdown" and gputap.report(slow["capture"]).only["gpu_events"]["all"]
    metrics = {row["name"]: row["max"] for row in gputap.report(slow["before"]).only["metrics"]}
    assert metrics["process.gpu_memory_bytes"] == 1 << 30

    before = job.do("launch-endless")
    assert watching.wait_for("captured", 2)["trigger"] == "stall"
    after = job.do("let-go")
    assert (after.subscribes, after.event_queries, after.hung_calls) == (1, before.event_queries, 0)
    assert not proc.has_probe_library(idle.pid)
    watching.child.end()
    job.assert_as_before()


@needs_root
def test_where_nvml_s_pids_are_foreign_the_cards_memory_is_followed(inside, gpu_job, gputap, nvml):
    job = gpu_job(wrapper=inside)
    options = "--step-at", "symbol:move_memory", "--on", "stall", "--stall", "300ms", "--duration", "1ms"
    watching = Watch(gputap, "-p", job.inner_pid, *options, wrapper=inside, env=nvml({4_000_000: 1}))
    step_until(job, watching, "steady", 0)
    metrics = gputap.report(watching.wait_for("captured")["before"]).only["metrics"]
    assert {row["name"] for row in metrics if "gpu" in row["name"]} == {"gpu.memory_used_bytes"}
