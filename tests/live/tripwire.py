"""Drives jobs/tripwire.c, which sends a signal at a chosen step of loading the probe."""

import itertools
import re

from live_jobs import built


def armed(step, signal_number, pid=0, delay_us=0):
    """The environment for a gputap that trips before that step."""
    return {
        "LD_PRELOAD": built("libtripwire.so"),
        "ASAN_OPTIONS": "verify_asan_link_order=0",
        "TRIPWIRE_STEP": step,
        "TRIPWIRE_SIGNAL": int(signal_number),
        "TRIPWIRE_PID": pid,
        "TRIPWIRE_DELAY_US": delay_us,
    }


def steps_taken(recorder):
    return re.findall(r"tripwire: step (\w+)", recorder.stderr)


def has_tripped(recorder):
    return "tripwire: tripped" in recorder.stderr


def at_every_step(attempt):
    """Calls attempt(step), which returns its ended gputap, until one loads the probe in fewer steps."""
    for step in itertools.count(1):
        recorder = attempt(step)
        if not has_tripped(recorder):
            assert {"seize", "divert", "detach", "size", "write"} <= set(steps_taken(recorder)), recorder
            return
