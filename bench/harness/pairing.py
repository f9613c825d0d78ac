"""A job's step time over its control's, finely enough to show a lasting slowdown of one percent.

A host-bound step strays by several percent with the core and the moment. They take short turns on one core.
"""

import os
import statistics
from collections.abc import Iterator
from contextlib import contextmanager

from harness.job import Job
from harness.steps import Step

TURNS = 30
TURN_STEPS = 8
SLOW_STEP_NS = 50_000_000


def turn_steps(job: Job) -> list[Step]:
    first = job.log.count()
    with job.running():
        is_slow = job.log.since(first)[0].duration_ns > SLOW_STEP_NS
        job.await_steps(1 if is_slow else TURN_STEPS)
    # The first step finds the other job's lines in the caches.
    return job.log.since(first)[1:]


def _turn_ns(job: Job) -> float:
    return statistics.median(step.duration_ns for step in turn_steps(job))


@contextmanager
def on_one_core(*jobs: Job) -> Iterator[None]:
    cores = os.sched_getaffinity(0)
    for job in jobs:
        os.sched_setaffinity(job.pid, {max(cores)})
    try:
        yield
    finally:
        for job in jobs:
            os.sched_setaffinity(job.pid, cores)


def ratio_to_control(job: Job, control: Job) -> float:
    with on_one_core(job, control):
        return statistics.median(_turn_ns(job) / _turn_ns(control) for _ in range(TURNS))
