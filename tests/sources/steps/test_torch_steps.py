"""The source `steps` on real PyTorch and transformers."""

import contextlib
import itertools
import json
import struct
from pathlib import Path

import pytest

from support.child import Child
from support.paths import dependency

ONLY_STEPS = ("--only", "steps")
TRAINING_PHASES = ["data_loading", "forward", "backward", "optimizer"]
PHASES = "SELECT name, start_ns, end_ns FROM named_spans WHERE category = 'step_phase' ORDER BY start_ns"


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    command = [dependency("torch/bin/python"), Path(__file__).with_name("step_scenes.py")]
    child = Child(command, tmp_path_factory.mktemp("stage"), env={"OMP_NUM_THREADS": 1})
    try:
        child.wait_for_line("ready")
        yield child
    finally:
        child.end()


class Scene:
    def __init__(self, stage, gputap, name):
        self.stage, self.gputap = stage, gputap
        self.pid = stage.ask(name, "pid")

    def run(self, count):
        return json.loads(self.stage.ask(count, "ran"))

    def record(self, count, *options):
        recording = self.gputap.begin("-p", self.pid, *ONLY_STEPS, *options).wait_until_recording()
        self.iterations = self.run(count)
        self.report = recording.stop()
        self.steps = self.report.only["steps"]
        assert self.report.only["detach"]["state"] == "clean"
        return self

    def assert_losses_are_the_job_s(self):
        assert [step["loss"] for step in self.steps] == [each["value"] for each in self.iterations]

    def phases_of_marks(self):
        """Each mark that the job made, with the phase that holds its time."""
        phases = self.gputap.query(self.report.folder, PHASES)
        assert all(one["end_ns"] <= other["start_ns"] for one, other in itertools.pairwise(phases))
        return {
            (name, next((each["name"] for each in phases if each["start_ns"] <= ns <= each["end_ns"]), None))
            for iteration in self.iterations
            for name, ns in iteration["marks"]
        }

    def text(self):
        return " ".join(self.gputap.run("report", self.report.folder).stdout.split())


@pytest.fixture
def scene(stage, gputap):
    with contextlib.ExitStack() as stack:

        def end():
            assert stage.ask("end", "ended") == "0"

        def open_scene(name):
            opened = Scene(stage, gputap, name)
            stack.callback(end)
            return opened

        yield open_scene


def holds(step, time_ns):
    return step["start_ns"] <= time_ns <= step["start_ns"] + step["duration_ns"]


def test_each_iteration_is_a_step_with_its_phases_and_loss_in_every_output(scene, gputap, tmp_path):
    job = scene("plain").record(7)
    job.assert_losses_are_the_job_s()
    assert job.phases_of_marks() == {*zip(TRAINING_PHASES, TRAINING_PHASES, strict=True), ("outside", None)}
    for step, iteration in zip(job.steps, job.iterations, strict=True):
        assert all(holds(step, ns) for name, ns in iteration["marks"] if name != "outside")
        assert (step["kind"], list(step["phases"])) == ("training", TRAINING_PHASES)
        assert step["phases"]["forward"]["gpu_ns"] is None
    assert not any(step["partial"] for step in job.steps[1:])
    assert all(a["start_ns"] + a["duration_ns"] == b["start_ns"] for a, b in itertools.pairwise(job.steps))
    source = job.report.only["sources"]["steps"]
    assert (source["state"], source["events"], source["dropped"]) == ("on", 7, 0)

    expected = [
        {"loss": step["loss"], "backward_ns": step["phases"]["backward"]["host_ns"]} for step in job.steps
    ]
    sql = "SELECT loss, backward_ns FROM steps WHERE decode_ns IS NULL ORDER BY index"
    assert gputap.query(job.report.folder, sql) == expected
    gputap.run("export", job.report.folder, "--format", "chrome", "-o", tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    args = [event["args"] for event in events if event["name"] == "training step"]
    assert [{key: each[key] for key in expected[0]} for each in args] == expected
    text = job.text()
    assert f"Of {7 - job.steps[0]['partial']} training steps" in text and "data loading" in text
    assert f"The loss went from {job.steps[0]['loss']:.5g} to {job.steps[-1]['loss']:.5g}." in text


def test_a_first_step_is_partial_if_steps_begin_with_work_that_is_in_no_phase(scene):
    job = scene("own_loader").record(3)
    job.assert_losses_are_the_job_s()
    assert [step["partial"] for step in job.steps] == [True, False, False]
    assert all(step["duration_ns"] > 100_000_000 for step in job.steps[1:])
    assert "Of 2 training steps" in job.text()


def test_a_partial_first_step_is_none_of_the_steps_that_were_asked_for(scene, gputap):
    job = scene("own_loader")
    recording = gputap.begin("-p", job.pid, *ONLY_STEPS, "--steps", 1).wait_until_recording()
    second = job.run(3)[1]
    (step,) = recording.report().only["steps"]
    assert (step["loss"], step["partial"]) == (second["value"], False)


def test_a_job_that_makes_its_optimizer_after_running_a_module_has_forward_phases(scene):
    steps = scene("late_optimizer").record(3).steps
    assert [list(step["phases"]) for step in steps] == [TRAINING_PHASES] * 3


def test_accumulated_batches_are_one_step_whose_loss_is_their_sum_before_later_changes(scene):
    scene("accumulation").record(3).assert_losses_are_the_job_s()


def test_a_scaled_loss_is_told_unscaled_and_a_skipped_update_still_ends_a_step(scene):
    job = scene("scaler").record(5)
    job.assert_losses_are_the_job_s()
    assert "optimizer" not in dict(job.iterations[2]["marks"])


def test_two_optimizers_with_passes_between_them_make_one_step(scene):
    scene("two_optimizers").record(3).assert_losses_are_the_job_s()


def test_passes_in_an_optimizer_s_closure_are_phases_of_their_own(scene):
    job = scene("closure").record(3)
    job.assert_losses_are_the_job_s()
    assert job.phases_of_marks() == set(zip(TRAINING_PHASES, TRAINING_PHASES, strict=True))


def test_a_compiled_step_is_not_compiled_again(scene):
    scene("compiled").record(3).assert_losses_are_the_job_s()


def test_odd_losses_are_exact_or_null(scene, gputap):
    def half(number):
        return struct.unpack("e", struct.pack("e", number))[0]

    job = scene("odd_losses").record(13)
    finite = [half(0.1), half(-3e-6), 0.10009765625, 0.1, 2]
    assert [step["loss"] for step in job.steps] == [*finite, *[None] * 6, 7]
    assert [step["loss_not_finite"] for step in job.steps] == [*[None] * 5, "nan", "-inf", *[None] * 5]
    assert [name for name, _ in job.iterations[-1]["marks"]] == ["spy backward"]
    sql = (
        "SELECT index, loss, loss_not_finite AS word FROM steps WHERE loss_not_finite IS NOT NULL ORDER BY 1"
    )
    rows = gputap.query(job.report.folder, sql)
    assert [tuple(row.values()) for row in rows] == [(5, None, "nan"), (6, None, "-inf")]
    assert "The loss is nan in step 5, and not finite in 1 more." in job.text()
    assert "The loss is nan in step 5" in [finding["title"] for finding in job.report["findings"]]


def test_no_tensor_stays_held_and_the_source_says_that_no_step_came(scene):
    job = scene("leftovers").record(1)
    assert [job.iterations[0]["value"], job.run(1)[0]["value"]] == [2, 0]
    assert "no known entry point ran" in job.report.only["sources"]["steps"]["reason"]


@pytest.mark.parametrize("name", ["generation", "generation_beside_an_optimizer"])
def test_generate_has_a_step_for_each_token(scene, name):
    job = scene(name).record(3)
    kinds = ["prefill", "decode", "decode", "decode"]
    assert [(step["kind"], step["batch_size"]) for step in job.steps] == [
        (kind, size) for size in (2, 3, None) for kind in kinds
    ]
    tokens = [ns for iteration in job.iterations for _, ns in iteration["marks"]]
    assert all(itertools.starmap(holds, zip(job.steps, tokens, strict=True)))
    assert all(step["phases"][step["kind"]]["host_ns"] == step["duration_ns"] for step in job.steps)
    assert not any(step["outlier"] for step in job.steps if step["kind"] == "prefill")
    assert "Of 9 decode steps" in job.text()


def test_generation_within_training_is_part_of_its_step(scene):
    job = scene("generation_in_training").record(3)
    job.assert_losses_are_the_job_s()
    assert all(list(step["phases"]) == [*TRAINING_PHASES, "prefill", "decode"] for step in job.steps)


def test_a_chosen_function_takes_the_optimizer_s_place_and_keeps_phases_and_loss(scene):
    job = scene("plain").record(3, "--step-at", "__main__:plain.<locals>.iterate")
    job.assert_losses_are_the_job_s()
    for step, iteration in zip(job.steps, job.iterations, strict=True):
        assert holds(step, dict(iteration["marks"])["outside"])
        assert (step["name"], list(step["phases"])) == ("__main__:plain.<locals>.iterate", TRAINING_PHASES)
