"""A job's step time over its control's, finely enough to show a lasting slowdown of one percent.

A host-bound step strays by several percent with the core and the moment. They take short turns on one core.
"""

import os
import statistics

from harness.job import Job

TURNS = 30
TURN_STEPS = 8
SLOW_STEP_NS = 50_000_000


def _turn_ns(job: Job) -> float:
    first = job.log.count()
    with job.running():
        is_slow = job.log.since(first)[0].duration_ns > SLOW_STEP_NS
        job.await_steps(1 if is_slow else TURN_STEPS)
    # The first step finds the other job's lines in the caches.
    return statistics.median(step.duration_ns for step in job.log.since(first)[1:])


def ratio_to_control(job: Job, control: Job) -> float:
    cores = os.sched_getaffinity(0)
    for each in (job, control):
        os.sched_setaffinity(each.pid, {max(cores)})
    try:
        return statistics.median(_turn_ns(job) / _turn_ns(control) for _ in range(TURNS))
    finally:
        for each in (job, control):
            os.sched_setaffinity(each.pid, cores)
