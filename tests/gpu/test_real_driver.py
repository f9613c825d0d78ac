"""The gate in NVIDIA's own libcuda, which loads without a GPU."""

import sys

import hooks
from gpu_jobs import why_off
from support import proc
from support.paths import dependency

NOT_INITIALISED = "3"
JOB = """
import ctypes, sys
driver = ctypes.CDLL(sys.argv[1])
print("ready", flush=True)
for line in sys.stdin:
    print("result", driver.cuLaunchKernel(*[None] * 11), flush=True)
"""


def test_the_gate_is_installed_in_the_real_driver_and_removed_again(start_job, gputap):
    job = start_job(sys.executable, "-c", JOB, dependency("cuda-driver/cuda-compat/libcuda.so.1"))
    assert job.ask("", "result") == NOT_INITIALISED
    before = hooks.words(job.pid, "/libcuda.so")
    for _ in range(2):
        recording = gputap.begin("-p", job.pid).wait_until_recording()
        slots = hooks.hooked_slots(job.pid, "/libcuda.so")
        assert len(slots) > 400
        assert job.ask("", "result") == NOT_INITIALISED
        assert "not initialised it" in why_off(recording.stop().only)
        proc.assert_let_go(job.pid)
        after = hooks.words(job.pid, "/libcuda.so")
        assert all(after[slot] == before[slot] for slot in slots)
    assert job.ask("", "result") == NOT_INITIALISED and job.finish() == 0
