"""Modules, torch.compile and torch.profiler, in one capture."""

import os
from types import SimpleNamespace

import pytest
from pycalls_played import HERE, ONLY_PYCALLS, Calls, lasting_tools, play

from support.paths import dependency

pytestmark = pytest.mark.soak


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    python = os.environ.get("GPUTAP_TEST_TORCH_PYTHON") or dependency("torch/bin/python")
    with lasting_tools(tmp_path_factory) as (start, gputap):
        job = start(python, HERE / "pycalls_torch_job.py", "cpu", "eager")
        job.wait_for_line("ready")
        before = {scene: play(job, scene) for scene in ("eager", "compiled", "profiled")}
        recording = gputap.begin("-p", job.pid, *ONLY_PYCALLS, "--step-at", "__main__:train_step")
        recording.wait_until_recording()
        during = {scene: play(job, scene) for scene in ("eager", "compiled", "profiled")}
        report = recording.stop()
        # Compiling makes too many calls for a quick test, so this capture only watches.
        watching = gputap.begin("-p", job.pid, "--preset", "light", "--step-at", "__main__:train_step")
        watching.wait_until_recording()
        anew = play(job, "compiled_anew")
        watched = watching.stop()
        return SimpleNamespace(
            before=before,
            during=during,
            anew=anew,
            after=play(job, "compiled_anew"),
            calls=Calls(gputap, report),
            steps=[gputap.query(each.folder, "FROM steps") for each in (report, watched)],
        )


def test_modules_are_named_as_torch_profiler_names_them(played):
    first = played.calls.named("eager")[0]
    modules = [c for c in played.calls if c["kind"] == "module" and c["end_ns"] < first["end_ns"]]
    assert [call["name"].removeprefix("nn.Module: ") for call in modules] == [
        "Sequential_0",
        "Linear_0",
        "ReLU_0",
        "Linear_1",
    ]
    assert sorted(call["name"] for call in modules) == played.before["profiled"]
    assert modules[0]["caller"] is first


def test_nothing_is_compiled_again_and_results_stay(played):
    assert played.before["compiled"]["frames"]["ok"] == played.before["compiled"]["frames"]["total"] > 0
    assert played.during == played.before
    assert (
        played.anew["frames"]["ok"]
        == played.anew["frames"]["total"]
        > played.before["compiled"]["frames"]["ok"]
    )
    assert played.after == played.anew


def test_a_compiled_function_is_traced_and_watched(played):
    assert len(played.calls.named("train_step")) == 3
    assert [len(steps) for steps in played.steps] == [3, 3]
