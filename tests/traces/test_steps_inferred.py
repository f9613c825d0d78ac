"""Steps that are found from the period of the kernels."""

import gzip
import random
import statistics

import pytest

from support.paths import ROOT, shared
from support.traces import US, Trace, at_ns

LAYER = ["norm", "qkv", "mix", "out", "norm", "up", "down"]
FORWARD = ["embed", *LAYER * 6, "head", "loss"]
TRAINING = [*FORWARD, "loss_back", *[f"{name}_back" for name in LAYER] * 6, "embed_back", "update", "clear"]
KERNEL_US, PAUSE_US = 10, 300


class Job:
    """Runs kernels back to back, and notes where each step's work ends."""

    def __init__(self):
        self.trace, self.now, self.ends = Trace(), 0, []

    def run(self, names, pause=0, **options):
        self.now += pause
        for name in names:
            self.trace.gpu(name, self.now, KERNEL_US, **options)
            self.now += KERNEL_US
        return self

    def step(self, names, pause=PAUSE_US, **options):
        self.ends.append(self.run(names, pause, **options).now)
        return self

    def steps(self, count, names, **options):
        for _ in range(count):
            self.step(names, **options)
        return self


@pytest.fixture
def infer(gputap, tmp_path):
    def inferred_steps(job):
        process = gputap.report(job.trace.save(tmp_path / "trace.json")).only
        assert not process["steps"]
        return process["inferred_steps"]

    return inferred_steps


def ends_of(steps):
    return [(step["start_ns"] + step["duration_ns"] - at_ns(0)) // US for step in steps]


@pytest.mark.parametrize("pause", [0, PAUSE_US])
@pytest.mark.parametrize(
    ("count", "names"),
    [
        (2, TRAINING),
        (3, TRAINING),
        (20, TRAINING),
        (10, FORWARD),
        (10, [*LAYER * 8, "head"]),
        (10, [*LAYER * 8, "norm"]),
        (10, ["a", "b", "a", "c", "b", "c"]),
        (30, ["a", "b"]),
        (5, [*FORWARD * 4, "multi_tensor_apply_kernel"]),
    ],
    ids=lambda value: len(value) if isinstance(value, list) else None,
)
def test_the_iteration_is_found_and_not_its_layer(infer, count, names, pause):
    job = Job().steps(count, names, pause=pause)
    steps = infer(job)
    assert ends_of(steps) == job.ends
    assert {(step["gpu_events"], step["name"], step["outlier"]) for step in steps} == {
        (len(names), None, False)
    }


@pytest.mark.parametrize("seed", range(12))
def test_warm_up_strays_evaluation_and_partial_ends_leave_the_whole_steps(infer, seed):
    chance, job = random.Random(seed), Job()
    job.run(f"tune{chance.randrange(30)}" for _ in range(chance.choice([0, 150])))
    job.run(TRAINING[chance.randrange(5, len(TRAINING)) :])
    for index in range(1, 31):
        names = [f"{name}_wide" if name == "up" and chance.random() < 0.2 else name for name in TRAINING]
        if chance.random() < 0.3:
            names.insert(chance.randrange(1, len(names)), chance.choice(["stray", "norm"]))
        job.step(names)
        if index % 8 == 0:
            job.run([*FORWARD, "accuracy"] * chance.randint(1, 3), pause=PAUSE_US)
    job.run(TRAINING[: chance.randrange(len(TRAINING) - 5)], pause=PAUSE_US)
    steps = infer(job)
    assert ends_of(steps) == job.ends
    assert [step["index"] for step in steps if step["outlier"]] == [8, 16, 24]


@pytest.mark.parametrize("seed", range(3))
def test_streams_may_interleave_differently_in_each_step(infer, seed):
    chance, job = random.Random(seed), Job()
    for _ in range(8):
        start = job.now + PAUSE_US
        job.step(TRAINING)
        for index, time in enumerate(sorted(chance.sample(range(start + 1, job.now - 20), 60))):
            job.trace.gpu(f"side{index % 5}", time, 3, stream=20 + index % 2)
        job.trace.gpu("elsewhere", start + 5, 3, device=1)
    steps = infer(job)
    assert ends_of(steps) == job.ends
    assert {step["gpu_events"] for step in steps} == {len(TRAINING) + 61}


def test_steps_with_exactly_the_same_kernels_may_run_them_in_any_order(infer):
    chance, job = random.Random(0), Job()
    for _ in range(6):
        job.step(chance.sample(TRAINING, len(TRAINING)))
    assert ends_of(infer(job)) == job.ends


def test_a_first_step_without_its_long_wait_is_partial(infer):
    job = Job()
    job.steps(8, [f"kernel{number}" for number in range(12)], pause=50_000)
    assert [step["partial"] for step in infer(job)] == [True] + [False] * 7


def test_a_graph_is_not_cut_into_its_layers(infer):
    job = Job()
    for launch in range(1, 7):
        job.step([*LAYER * 8, "norm"], correlation=launch)
    assert ends_of(infer(job)) == job.ends
    assert not infer(Job().step(LAYER * 8, correlation=1))


def test_a_slow_batch_makes_its_own_step_the_outlier(infer):
    steps = infer(Job().steps(4, TRAINING).step(TRAINING, pause=5000).steps(4, TRAINING))
    assert [(s["index"], s["gpu_time"]["idle_ns"]) for s in steps if s["outlier"]] == [(4, 5000 * US)]


@pytest.mark.parametrize("names", [FORWARD, TRAINING, FORWARD + FORWARD[:20], ["a"] * 100], ids=len)
def test_one_iteration_has_no_steps(infer, names):
    assert not infer(Job().run(names))


@pytest.mark.parametrize("kinds", [2, 5, 40, 400])
@pytest.mark.parametrize("count", [60, 2000])
def test_work_in_no_order_has_no_steps(infer, kinds, count):
    chance = random.Random(kinds + count)
    assert not infer(Job().run(f"k{chance.randrange(kinds)}" for _ in range(count)))


def test_a_live_capture_has_a_step_for_each_batch(gputap):
    capture = ROOT / "tests/fixtures/format-1-h100-train"
    sql = "SELECT start_ns FROM copies WHERE name LIKE '%HtoD%' ORDER BY 1"
    loads = [int(line) for line in gputap.run("query", "--format", "csv", capture, sql).stdout.split()[1:]]
    steps = gputap.report(capture).only["inferred_steps"]
    assert [step["gpu_events"] for step in steps] == [543] * 14
    for step in steps:
        assert sum(0 <= load - step["start_ns"] < step["duration_ns"] for load in loads) == 1
    assert "14, inferred from the period of the kernels" in gputap.run("report", capture).stdout


@pytest.mark.parametrize(
    "name", ["hta_nccl_metadata", "hta_set_2of128_rank0", "hta_negative_queue_length", "tracelens_h100_qwen"]
)
def test_a_real_trace_without_its_marks_has_the_same_steps(gputap, tmp_path, name):
    marked, unmarked = shared(f"traces/files/{name}.json.gz"), tmp_path / "unmarked.json"
    unmarked.write_bytes(gzip.decompress(marked.read_bytes()).replace(b"ProfilerStep#", b"range "))
    marks = [step["duration_ns"] for step in gputap.report(marked).only["steps"]]
    found = [step["duration_ns"] for step in gputap.report(unmarked).only["inferred_steps"]]
    assert len(found) == (len(marks) if len(marks) > 1 else 0)
    if found:
        assert statistics.median(found) == pytest.approx(statistics.median(marks), rel=0.03)


@pytest.mark.parametrize("name", ["b200_eager", "vllm_piecewise", "sglang_decode"])
def test_the_layers_of_one_real_forward_pass_are_no_steps(gputap, name):
    assert not gputap.report(shared(f"traces/files/tracelens_{name}.json.gz")).only["inferred_steps"]
