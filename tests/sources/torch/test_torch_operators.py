"""The sources `torch` and `shapes` on a real PyTorch, beside torch.profiler."""

import collections
import shutil
import signal

from torch_played import (
    ARITHMETIC,
    COMPARED,
    ONLY_TORCH,
    QUIET,
    SCENES,
    about,
    python_of,
    read_spans,
    spans_by_scene,
    tell,
)

from support.paths import BUILD
from support.waiting import wait_for

PRODUCT = 2 * 4 * 6 * 5
CONVOLUTION = 2 * (2 * 5 * 11) * (6 * 4 * 3 * 2)  # a 5×11 output for each of 2 images
HEADS, WIDTH = 2 * 3, 16
BY_HAND = {
    "products": 3 * PRODUCT + 2 * 3 * PRODUCT,
    "vectors": 2 * 4 * 6 + 2 * 6 + 3 * PRODUCT,
    "autocast": PRODUCT,
    "convolution": 3 * CONVOLUTION,
    "grouped": 2 * 2 * (2 * 8) * (6 * 2 * 3),  # the image needs no gradient
    "transposed": 3 * 2 * (2 * 5 * 5) * (4 * 3 * 3 * 3),
    "attention": (2 + 5) * 2 * HEADS * 8 * 8 * WIDTH,
    "causal": (2 + 5) * 2 * HEADS * 36 * WIDTH,
}
FLOPS_BY_SCENE = (
    "SELECT a.name, sum(flops)::BIGINT AS flops FROM annotations a JOIN flops_by_call f"
    " ON f.start_ns BETWEEN a.start_ns AND a.end_ns GROUP BY ALL"
)


def names_of(spans):
    return [(span["kind"], span["name"]) for span in spans]


def flops_by_scene(gputap, profile):
    rows = {row["name"]: row["flops"] for row in gputap.query(profile, FLOPS_BY_SCENE)}
    return {name: rows[name] for name in ARITHMETIC}


def test_operators_and_their_inputs_equal_torch_profiler_s(played):
    compared = collections.Counter()
    for scene in COMPARED:
        assert names_of(played.scenes[scene]) == names_of(played.profiled_scenes[scene]), scene
        for ours, theirs in zip(played.scenes[scene], played.profiled_scenes[scene]):
            for key in ours["args"].keys() & theirs["args"].keys():
                assert ours["args"][key] == theirs["args"][key], (ours, theirs)
                compared[key] += 1
            assert bool(ours["args"]) == bool(theirs["args"].get("Input Dims")), (ours, theirs)
    assert min(compared[key] for key in ("Input Dims", "Input type", "Concrete Inputs")) > 500


def test_the_oldest_release_gives_the_same_inputs_and_flops(played, gputap):
    """It is also loaded after the attach. This build of it has no profiler that shows inputs."""
    recording = gputap.begin(
        *ONLY_TORCH, "shapes", "--", python_of("torch2.1"), SCENES, duration=None, env=QUIET
    )
    recording.child.send(f"run {' '.join(COMPARED)}")
    recording.child.finish()
    folder = recording.report().folder
    assert flops_by_scene(gputap, folder) == BY_HAND
    shared = {"aten::addmm", "aten::convolution_backward", "aten::cat", "aten::_foreach_mul_", "aten::gelu"}

    def inputs(scenes):
        return [span["args"] for name in COMPARED for span in scenes[name] if span["name"] in shared]

    assert inputs(spans_by_scene(read_spans(gputap, folder), COMPARED)) == inputs(played.scenes)


def test_the_job_s_results_stay_equal_and_no_callback_remains(played):
    assert len(set(played.digests)) == 1
    assert played.process["detach"]["state"] == "clean"
    assert tell(played.job, "callbacks") is False


def test_every_span_is_counted_and_none_dropped(played):
    sources = played.process["sources"]
    assert (sources["torch"]["events"], sources["torch"]["dropped"]) == (len(played.spans), 0)
    with_shapes = sum("Input Dims" in span["args"] for span in played.spans)
    assert (sources["shapes"]["events"], sources["shapes"]["dropped"]) == (with_shapes, 0)


def test_times_are_on_the_job_s_own_clock(played):
    spans = [span for span in played.spans if span["name"] == "bracketed"]
    assert len(spans) == len(played.brackets)
    for span, (before, within, after) in zip(spans, played.brackets):
        assert before < span["start_ns"] < within < span["end_ns"] < after


def test_each_thread_has_its_own_operators(played):
    calls = collections.Counter(
        span["tid"] for span in played.scenes["threads"] if span["name"] == "aten::erf"
    )
    assert list(calls.values()) == [200] * 16


def test_a_range_that_ends_on_another_thread_is_asynchronous(played):
    (span,) = played.scenes["handed_over"]
    assert (span["name"], span["kind"], span["tid"]) == ('ends "élsewhere"', "async", played.job.pid)


def test_a_range_open_at_the_stop_lasts_until_then_and_one_open_at_the_attach_is_unknown(played):
    (span,) = (span for span in played.spans if span["name"].startswith("open_at"))
    assert (span["name"], span["args"]) == ("open_at_stop", {"finished": False})
    assert span["end_ns"] == played.process["sources"]["torch"]["end_ns"]


def test_a_tensor_without_plain_sizes_is_given_none(played):
    dims = {span["name"]: span["args"].get("Input Dims") for span in reversed(played.scenes["exotic"])}
    assert (dims["aten::cos"], dims["aten::relu"], dims["aten::tan"]) == ([[]], [[]], [[6]])


def test_a_compiled_function_runs_on_without_compiling_again(played):
    assert "aten::sin" in {span["name"] for span in played.scenes["compile_once"]}


def test_backward_operators_are_linked_to_their_forward_as_torch_profiler_links_them(played):
    sql = (
        "SELECT list(o.name ORDER BY f.time_ns) AS pair FROM flows f"
        " JOIN operators o ON o.start_ns = f.time_ns"
        " GROUP BY f.id ORDER BY min(f.time_ns)"
    )
    pairs = played.query(sql)
    assert pairs == played.gputap.query(played.trace, sql)
    assert "aten::addmm" in str(pairs) and "AddmmBackward0" in str(pairs)


def test_flops_equal_a_hand_calculation_live_and_from_a_trace(played):
    assert flops_by_scene(played.gputap, played.report.folder) == BY_HAND
    assert flops_by_scene(played.gputap, played.trace) == BY_HAND


def test_flops_equal_pytorch_s_counter(played):
    """It knows no product of vectors and no attention on a CPU, and overlooks groups in a gradient."""
    scenes = ["products", "autocast", "convolution", "transposed"]
    assert tell(played.job, "count", *scenes) == {name: BY_HAND[name] for name in scenes}


def test_under_autocast_the_type_is_the_one_that_ran(played):
    rows = played.query(
        "SELECT name, count, flops, timed_on FROM flops_by_operator WHERE data_type = 'bfloat16'"
    )
    assert rows == [{"name": "aten::mm", "count": 1, "flops": PRODUCT, "timed_on": "host"}]


def test_meta_tensors_do_no_arithmetic_and_what_cannot_be_counted_is_told(played):
    arithmetic = played.process["arithmetic"]
    compiled = 2 * 7**3
    assert arithmetic["flops"] == sum(BY_HAND.values()) + compiled
    assert arithmetic["uncounted_calls"] == 2  # the sparse one, and the one whose sizes do not fit
    assert arithmetic["flops_per_second"] == about(arithmetic["flops"] * 1e9 / arithmetic["time_ns"])
    assert arithmetic["peak_share"] is None


def test_the_text_shows_operators_ranges_and_arithmetic(played):
    text = played.gputap.run("report", played.report.folder).stdout
    for part in (
        "Host time by operator",
        "Host time by annotation",
        "Arithmetic",
        "FLOP/s",
        "2 more calls are not",
    ):
        assert part in text


def test_the_job_s_own_profiler_and_a_fork_run_beside_a_capture(played, gputap, tmp_path):
    recording = gputap.begin("-p", played.job.pid, *ONLY_TORCH, "torch").wait_until_recording()
    assert tell(played.job, "profile", tmp_path / "trace.json", *COMPARED) == played.digests[0]
    tell(played.job, "run", "fork")
    report = recording.stop()
    spans = read_spans(gputap, report.folder)
    ours = spans_by_scene(spans, [*COMPARED, "fork"])
    theirs = spans_by_scene(read_spans(gputap, tmp_path / "trace.json"), COMPARED)
    for scene in COMPARED:
        assert names_of(ours[scene]) == names_of(theirs[scene]) == names_of(played.scenes[scene])
    assert not any(span["args"] for span in spans)
    assert report.by_pid[played.job.pid]["arithmetic"] is None
    assert not [span for span in ours["fork"] if span["tid"] == played.job.pid]


def test_a_full_ring_drops_and_counts_and_makes_no_false_span(played, gputap):
    recording = gputap.begin("-p", played.job.pid, *ONLY_TORCH, "torch").wait_until_recording()
    recording.child.signal(signal.SIGSTOP)
    tell(played.job, "run", "flood")
    recording.child.signal(signal.SIGCONT)
    report = recording.stop()
    source = report.only["sources"]["torch"]
    assert source["dropped"] > 0
    assert source["events"] + source["dropped"] == 1 + 3 + 3 * (3 + 2 * 100_000)
    assert not gputap.query(report.folder, "FROM named_spans WHERE args IS NOT NULL")


def test_killing_the_recorder_removes_the_callbacks(played, gputap):
    recording = gputap.begin("-p", played.job.pid, *ONLY_TORCH, "shapes").wait_until_recording()
    assert tell(played.job, "callbacks") is True
    recording.child.signal(signal.SIGKILL)
    wait_for(lambda: not tell(played.job, "callbacks"), "the callbacks to go")
    assert tell(played.job, "run", *COMPARED) == played.digests[0]


def test_kernels_lead_back_to_their_operators(played, gputap):
    for double, name in (("driver", "libcuda.so.1"), ("cupti", "libcupti.so.13")):
        shutil.copy(BUILD / f"tests/gpu/double/{double}.so", played.libraries / name)
    tell(played.job, "run", "load_driver")
    recording = gputap.begin(
        "-p", played.job.pid, *ONLY_TORCH[:2], "--with", "cuda,torch"
    ).wait_until_recording()
    tell(played.job, "run", "launches")
    folder = recording.stop().folder
    sql = "SELECT name, operator, annotation, count(*) AS count FROM gpu_chain GROUP BY ALL ORDER BY name"
    assert [tuple(row.values()) for row in gputap.query(folder, sql)] == [
        ("backward_kernel", "LauncherBackward", "launches", 300),
        ("forward_kernel", "Launcher", "launches", 300),
    ]
    text = gputap.run("report", folder).stdout
    assert "100%  Launcher → cuLaunchKernel" in text and "100%  LauncherBackward → cuLaunchKernel" in text
