"""Comparisons of written traces, with answers worked by hand."""

import pytest

from engines import ALL_REDUCE, GEMM, GEMM_FP32, HOSTILE, NORM, Engine, layers, training, write
from support.comparing import compare
from support.traces import US


@pytest.fixture
def pair(gputap, tmp_path):
    """Compares two kinds of step."""

    def compare_steps(a, b, *options, status=0, of_b=None, **both):
        inputs = write(tmp_path / "a.json", a, **both), write(tmp_path / "b.json", b, **both | (of_b or {}))
        return compare(gputap, *inputs, *options, status=status)

    return compare_steps


def lasting(*durations):
    """Steps of one kernel, which last so long."""
    return lambda engine, index: engine.run(GEMM, durations[index % len(durations)] - 10)


def test_the_parts_are_those_that_were_written_largest_first(pair):
    result = pair(training(), training(700, 80, 35, 190), pause=50, of_b={"pause": 150})
    assert [(part["name"], part["a_ns"], part["b_ns"], part["verdict"]) for part in result["parts"]] == [
        ("kernels", 400 * US, 700 * US, "beyond_noise"),
        ("launch_gaps", 70 * US, 220 * US, "beyond_noise"),
        ("between_steps", 50 * US, 150 * US, "beyond_noise"),
        ("communication", 100 * US, 80 * US, "beyond_noise"),
        ("copies", 30 * US, 35 * US, "within_noise"),
        ("os_delay", None, None, "unknown"),
    ]
    assert result["answer"] == "B is 82.3% slower than A: 1.19 ms per step against 650 µs."
    assert result.reasons == ["kernels", "launch_gaps", "between_steps"]
    assert "--with cpu" in result.part("os_delay")["unknown_because"]
    assert result.cautions == []


def test_the_number_of_steps_does_not_matter(pair):
    result = pair(training(), training(), pause=50, of_b={"steps": 23})
    assert [part["difference_ns"] for part in result["parts"]] == [0] * 5 + [None]
    assert result.row("kernels", GEMM)["b_count"] == 1 and not result.reasons


def test_a_gpu_that_runs_behind_its_host_sets_the_pace(pair):
    def launching(us):
        def step(engine, index):
            engine.kernel(GEMM, 200 + index * us, us, launched=engine.now + 1)
            engine.wait(10)

        return step

    result = pair(launching(1000), launching(1500))
    assert (result["total"]["a_ns"], result.part("kernels")["difference_ns"]) == (1000 * US, 500 * US)
    assert "gpu_behind" in result.cautions


def test_the_noise_is_welchs_interval(pair):
    # Each mean has the variance 4 * 100² / 3 / 4, and there are 6 degrees of freedom: 3.707 * 81.65 µs.
    for more, verdict in (300, "within_noise"), (305, "beyond_noise"):
        total = pair(lasting(900, 1100), lasting(900 + more, 1100 + more), steps=4)["total"]
        assert (round(total["noise_ns"] / US, 1), total["verdict"]) == (302.7, verdict)


def test_a_drift_is_not_taken_for_many_pieces_of_evidence(pair):
    # Taken one by one, these 200 steps would leave a noise of 26 µs.
    drifting = [900] * 100 + [1100] * 100
    result = pair(lasting(*drifting), lasting(*[us + 60 for us in drifting]), steps=200)
    assert result["total"]["verdict"] == "within_noise"


@pytest.mark.parametrize(
    ("a", "b", "steps", "outcome"),
    [
        ([1000], [1051], 6, "failed"),
        ([1000], [1050], 6, "cannot_tell"),
        ([1000], [1040], 6, "passed"),
        ([1000], [600], 6, "passed"),
        ([900, 1100], [1000, 1200], 6, "cannot_tell"),
        ([1000], [5000], 2, "cannot_tell"),
    ],
)
def test_the_gate_fails_only_beyond_the_threshold_and_the_noise(pair, a, b, steps, outcome):
    result = pair(lasting(*a), lasting(*b), "--fail-over", "5%", steps=steps, status=int(outcome == "failed"))
    assert result["gate"]["result"] == outcome
    assert ("cannot tell" in result.stderr) == (outcome == "cannot_tell")


def test_two_steps_are_never_certain(gputap, tmp_path):
    trace = write(tmp_path / "t.json", lasting(1000, 1000, 1000, 4000, 1000, 1000), pause=70)
    result = compare(gputap, trace, "--steps", "1,3")
    assert result["total"] == {
        "a_ns": 1000 * US,
        "b_ns": 4000 * US,
        "difference_ns": 3000 * US,
        "noise_ns": None,
        "verdict": "unknown",
    }
    assert "One step cannot show the noise" in result["certainty"]
    assert result.row("kernel_families", "gemm")["gpu"]["difference_ns"] == 3000 * US


def test_without_steps_whole_recordings_are_compared_and_it_says_so(pair):
    result = pair(training(), training(gemm=500), steps=3, of_b={"steps": 1, "marked": False})
    assert (result["per"], result["total"]["verdict"]) == ("recording", "unknown")
    assert "no steps in B, so whole recordings" in result["certainty"]
    assert (result.part("kernels")["a_ns"], result.part("kernels")["b_ns"]) == (1200 * US, 500 * US)
    assert result.row("kernels", GEMM)["a_count"] == 3


def test_inferred_steps_compare_with_marked_ones(pair):
    result = pair(training(), training(), steps=12, pause=50, of_b={"marked": False})
    assert result["b"]["steps_are"] == "inferred" and "steps" in result.cautions
    assert result.part("between_steps")["difference_ns"] is None
    assert (result.part("kernels")["difference_ns"], result["total"]["verdict"]) == (0, "within_noise")


def waiting(engine, _):
    for _ in range(4):
        engine.run_and_wait(GEMM, 200, then=100)


def graph(engine, _):
    engine.replay(GEMM, 20, 30)


def eager(engine, _):
    for _ in range(30):
        engine.run(GEMM, 20, gap=25)


def flowing(engine, _):
    for _ in range(4):
        engine.run(GEMM, 200)


@pytest.mark.parametrize(
    ("fast", "slow", "kind", "evidence"),
    [
        (
            layers(4, 100),
            layers(32, 30),
            "batching",
            "32 times per step against 4, each for 30.0 µs against 100",
        ),
        (layers(4, 100), layers(12, 100), "kernels", "gemm: 1.20 ms against 400 µs"),
        (
            graph,
            eager,
            "eager_launches",
            "30 kernels per step one by one against 0, and its GPU waits 740 µs",
        ),
        (layers(4, 100), layers(4, 300, name=GEMM_FP32), "data_type", "float32 where {} uses bfloat16"),
        (flowing, waiting, "synchronisation", "4 times per step against 0"),
        (training(), training(copy=512), "copies", "512 KiB against 30.0 KiB"),
        (training(), training(comm=900), "communication", "900 µs against 100 µs"),
    ],
)
def test_the_first_reason_is_what_was_written_on_either_side(pair, fast, slow, kind, evidence):
    for sides, slower, faster in ((fast, slow), "B", "A"), ((slow, fast), "A", "B"):
        first = pair(*sides)["reasons"][0]
        assert (first["kind"], first["text"][0]) == (kind, slower)
        assert evidence.format(faster) in first["text"]


def test_an_engines_own_batch_size_gives_the_time_per_item_of_one_kind_of_step(gputap, tmp_path):
    def serve(name, steps):
        engine = Engine()
        for index, (kind, size, us) in enumerate(steps):
            arguments = {"kind": kind, "batch_size": size}
            engine.span("step", f"ProfilerStep#{index}", engine.now, us, args=arguments)
            engine.run(GEMM, us - 10)
        return engine.save(tmp_path / name)

    singly = serve("a.json", [("decode", 1, 1000)] * 4 + [("prefill", 1, 5000)] * 2)
    batched = serve("b.json", [("decode", 16, 1600)] * 4)
    assert compare(gputap, singly, batched).cautions == ["step_kinds"]
    decoding = compare(gputap, singly, batched, "--kind", "decode")
    assert (decoding.cautions, decoding["total"]["difference_ns"]) == ([], 600 * US)
    assert "an item takes 1.00 ms in A, and 100 µs in B" in decoding["reasons"][0]["text"]


def test_two_frameworks_line_up_by_stage_and_family(pair):
    def framework(stage, outer, inner, kernel, us, more=None):
        def step(engine, _):
            engine.annotation(stage, engine.now, 300)
            engine.operator(outer, engine.now + 1, 20)
            engine.operator(inner, engine.now + 2, 15)
            engine.run(kernel, us)
            if more:
                engine.annotation(more, engine.now + 300, 50)
            engine.wait(500)

        return step

    result = pair(
        framework("## forward ##", "aten::linear", "aten::addmm", GEMM, 100, more="Optimizer.step#SGD.step"),
        framework("FwdPass", "Dense", "jit(f)/dot_general", "Cijk_Alik_Bljk_BBS_BH_MT128", 150),
    )
    for kind, name in ("stages", "forward"), ("operator_families", "gemm"), ("kernel_families", "gemm"):
        assert result.row(kind, name)["gpu"]["difference_ns"] == 50 * US
    products = result.row("operator_families", "gemm")
    assert (products["a_count"], products["b_count"]) == (1, 1)
    unmarked = result.row("stages", "optimizer")["host"]
    assert (unmarked["a_ns"], unmarked["b_ns"]) == (50 * US, None)


def test_without_a_gpu_its_parts_are_unknown_and_a_collective_counts_where_nothing_hides_it(pair):
    def on_cpu(us):
        def step(engine, _):
            engine.operator("aten::mm", engine.now, 300)
            engine.annotation("gloo:all_reduce", engine.now + 200, us, tid=101)
            engine.wait(250 + us)

        return step

    result = pair(on_cpu(150), on_cpu(400))
    assert {part["name"]: part["b_ns"] for part in result["parts"]} == {
        "communication": 300 * US, "host": 350 * US, "between_steps": 0,
        "kernels": None, "copies": None, "launch_gaps": None, "os_delay": None,
    }  # fmt: skip
    assert result.reasons == ["communication"]


def test_other_cards_and_more_tracing_are_told(pair):
    def traced(engine, index):
        for at in range(20):
            engine.python(f"model.py({at}): f", engine.now + at, 1)
        training()(engine, index)

    cards = [{"deviceProperties": [{"id": 0, "name": name}]} for name in ("H100", "A100")]
    result = pair(training(), traced, **cards[0], of_b=cards[1])
    assert result.cautions == ["cards", "sources", "tracing_overhead"]
    assert "A has H100, and B has A100" in result["cautions"][0]["text"]
    assert result.row("python_calls", "f")["host"]["a_ns"] is None


def test_every_rank_counts_in_the_parts_though_few_are_read(gputap, tmp_path):
    for name in "even", "uneven":
        (tmp_path / name).mkdir()
        for rank in range(10):
            step = training() if name == "even" else training(900) if rank == 7 else training(comm=600)
            info = {"rank": rank, "world_size": 10}
            write(tmp_path / name / f"{rank}.json", step, steps=3, distributedInfo=info)
    result = compare(gputap, tmp_path / "even", tmp_path / "uneven")
    assert (result["b"]["processes"], result["b"]["processes_read"], result["b"]["steps"]) == (10, 8, 3)
    assert [part["difference_ns"] for part in result["parts"][:2]] == [450 * US, 50 * US]
    assert "a wait for rank 7" in result["reasons"][0]["text"] and "sampled" in result.cautions

    ranks = compare(gputap, *sorted((tmp_path / "uneven").glob("[567].json")), "--ranks", "6,7")
    assert (ranks["total"]["difference_ns"], ranks.reasons) == (0, ["kernels"])
    assert "But B's own work, without communication and pauses, takes 500 µs longer" in ranks["answer"]
    assert ranks.row("kernels", ALL_REDUCE)["gpu"]["difference_ns"] == -500 * US


def test_the_text_gives_the_answer_first_and_keeps_names_harmless(gputap, tmp_path):
    inputs = (
        write(tmp_path / "a.json", layers(1, 100)),
        write(tmp_path / "b.json", layers(1, 400, name=HOSTILE)),
    )
    lines = gputap.run("compare", *inputs).stdout.splitlines()
    assert lines[0] == "B takes 3.4 times as long as A: 425 µs per step against 125 µs."
    assert "operating-system delay unknown" in [" ".join(line.split()) for line in lines]
    assert not any("\x1b" in line or NORM in line or len(line) > 110 for line in lines)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("T", 2, "name two"),
        ("T --steps 1", 2, "two numbers"),
        ("T --steps 1,-2", 2, "two numbers"),
        ("T T --fail-over 0.05", 2, "not a percentage"),
        ("T T --kind eval", 2, "no kind of step"),
        ("T --steps 1,6", 1, "no step 6; choose an index from 0 to 5"),
        ("T --ranks 0,1", 1, "known rank"),
        ("T T --kind decode", 1, "no whole step of the kind decode"),
        ("T missing.json", 1, "missing.json"),
    ],
)
def test_bad_input_is_named(gputap, tmp_path, arguments, status, message):
    trace = write(tmp_path / "t.json", training())
    child = gputap.run(
        "compare", *[trace if word == "T" else word for word in arguments.split()], status=status
    )
    assert message in child.stderr and not child.stdout
