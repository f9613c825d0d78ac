"""record --steps on a job in which nothing marks the steps."""

import pytest

from gpu_jobs import kernel_counts

ITERATION = "launch=5 launch-lasting-ms=2 launch=2 move-memory=4096 sync"


@pytest.mark.parametrize("preset", ["light", "default"])
def test_the_kernel_sequence_gives_exactly_the_steps_asked_for(gpu_job, trace, preset):
    job = gpu_job()
    recording = trace(job, "--steps", 3, "--skip", 2, "--preset", preset, duration=None)
    while recording.child.status is None:
        job.do(ITERATION)
    process = recording.report().only
    assert process["steps"] == []
    assert [step["gpu_events"] for step in process["inferred_steps"]] == [12] * 3
    assert kernel_counts(process) == {"slow": 3, "void scale<float>(float*, int)": 21}
    assert process["gpu_events_dropped"] == 0
    assert process["gpu_events_linked"] == (36 if preset == "default" else 0)
    job.assert_as_before()
