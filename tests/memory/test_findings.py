"""The rules of memory, on jobs that are played on a model of the allocator."""

import random
from urllib.parse import parse_qs, urlsplit

import pytest

import allocator_scenes as scenes
from allocator import GIB, MIB, TORCH, Allocator, as_of_torch_2_0, save
from support.api import Api

HEALTHY = {
    "training from its start": scenes.training,
    "training with marked steps": lambda: scenes.training(marks=True),
    "a list of losses": lambda: scenes.leaking(size=4),
    "a queue that fills late": lambda: scenes.with_queue(30, steps=36),
    "a queue that replaces tensors of another line": scenes.replacing,
    "a full queue": lambda: scenes.with_queue(5, steps=30),
    "batches of any length": lambda: scenes.replacing_by(
        [size * MIB for size in random.Random(2).choices(range(2, 60), k=60)]
    ),
    "a warm-up of the length": lambda: scenes.replacing_by([min(2 * i + 2, 50) * MIB for i in range(60)]),
    "evaluation at the end": lambda: scenes.evaluating(60, every=20),
    "a first evaluation at the end": lambda: scenes.evaluating(60, every=60),
    "gradient accumulation": lambda: scenes.accumulating(63, micro_batches=32),
    "activations that do not fit": scenes.one_forward_pass,
    "torch.load": lambda: scenes.loading(f"{TORCH}serialization.py:1500:load", f"{TORCH}_utils.py:80:_to"),
    "safetensors": lambda: scenes.loading("/env/site-packages/safetensors/torch.py:315:load_file"),
    "a copy of the model": lambda: scenes.loading("/usr/lib/python3.12/copy.py:143:deepcopy"),
    "a KV cache by torch.cat": lambda: scenes.decoding([60], appends=False, finishes=False),
    "a KV cache by blocks": lambda: scenes.decoding([80], appends=True),
    "a long last request": lambda: scenes.decoding([10, 20, 15, 90], appends=True, finishes=False),
    "requests of any length": lambda: scenes.serving(
        random.Random(1).randrange(50, 300) * MIB for _ in range(50)
    ),
    "a cache that has settled": lambda: scenes.serving(min(100 + 20 * i, 300) * MIB for i in range(24)),
}


def only_finding(report, rule, line):
    (finding,) = report["findings"]
    assert (finding["rule"], finding["source"]["line"]) == (rule, line)
    return finding


def values(finding):
    return {item["name"]: item["value"] for item in reversed(finding["evidence"])}


@pytest.mark.parametrize("job", HEALTHY)
def test_a_healthy_job_has_no_finding(report_on, job):
    assert report_on(HEALTHY[job]().snapshot())["findings"] == []


@pytest.mark.parametrize(("marks", "origin", "steps"), [(False, "allocations", 11), (True, "process", 12)])
def test_a_leak_has_the_users_line_and_its_size_a_step(report_on, marks, origin, steps):
    report = report_on(scenes.leaking(marks=marks).snapshot())
    finding = only_finding(report, "memory_leak", 48)
    assert finding["source"] == {"file": "/job/train.py", "line": 48, "function": "main"}
    assert values(finding)["leaked_bytes_per_step"] == 5 * MIB
    assert "Drop the reference" in finding["advice"]
    (device,) = report.only["memory"]["devices"]
    assert (device["steps_from"], len(device["steps"])) == (origin, steps)
    assert device["growth"]["bytes_per_step"] == 5 * MIB
    assert [frame["function"] for frame in device["growth"]["stacks"][0]["stack"]] == [
        "softmax",
        "main",
        "<module>",
    ]


def test_a_leak_is_found_where_steps_are_cut_in_the_middle_of_requests(report_on):
    heap = Allocator()
    for step in range(20):
        buffer = heap.malloc((400 - 10 * step) * MIB, scenes.in_server(24))
        heap.annotate("END", f"ProfilerStep#{step - 1}")
        heap.annotate("START", f"ProfilerStep#{step}")
        heap.malloc(MIB, scenes.in_server(26))
        heap.free(buffer)
    report = report_on(heap.snapshot())
    growth = report.only["memory"]["devices"][0]["growth"]
    assert (growth["bytes_per_step"], growth["floor_bytes"]) == (-9 * MIB, growth["steps"] * MIB)
    only_finding(report, "memory_leak", 26)


@pytest.mark.parametrize("since", [35, 45])
def test_a_leak_that_starts_late_is_found(report_on, since):
    report = report_on(scenes.leaking(since=since, steps=60, layers=1, marks=True).snapshot())
    finding = only_finding(report, "memory_leak", 48)
    assert values(finding)["leaked_bytes_per_step"] == 5 * MIB


@pytest.mark.parametrize("mib", [1, 8])
def test_a_tensor_that_training_extends_in_each_step_is_a_leak(report_on, mib):
    heap = scenes.replacing_by([mib * step * MIB for step in range(1, 41)])
    finding = only_finding(report_on(heap.snapshot()), "memory_leak", 48)
    assert values(finding)["leaked_bytes_per_step"] == mib * MIB and "torch.cat" in finding["advice"]


def test_training_on_ever_longer_inputs_is_no_leak(report_on):
    heap = scenes.replacing_by([8 * step * MIB for step in range(1, 41)], activations=4)
    only_finding(report_on(heap.snapshot()), "cache_growth", 47)


def test_rare_evaluation_does_not_set_the_period(report_on):
    device = report_on(scenes.leaking(every=10, steps=60, layers=1).snapshot()).only["memory"]["devices"][0]
    assert (len(device["steps"]), device["step_source"]["line"]) == (59, 41)


def test_a_leak_is_found_in_a_trace_that_wrapped_or_has_no_stacks(report_on):
    snapshot = scenes.leaking(steps=20, marks=True).snapshot()
    del snapshot["device_traces"][0][:1300]
    assert values(only_finding(report_on(snapshot), "memory_leak", 48))["leaked_bytes_per_step"] == 5 * MIB
    for holder in snapshot["device_traces"][0] + [b for s in snapshot["segments"] for b in s["blocks"]]:
        del holder["frames"]
    (finding,) = report_on({**snapshot, "external_annotations": []})["findings"]
    assert (finding["source"], values(finding)["leaked_bytes_per_step"]) == (None, 5 * MIB)


def test_a_kept_graph_is_one_finding_even_if_the_handler_freed_it(report_on):
    heap = scenes.training(steps=40, keeps_graph=True, capacity=3 * GIB)
    heap.free(*[block for block in heap.blocks if block.state != "inactive"])
    finding = only_finding(report_on(heap.snapshot()), "memory_leak", 30)
    assert (values(finding)["leaked_bytes_per_step"], values(finding)["failed_request_bytes"]) == (
        180 * MIB,
        6 * MIB,
    )
    assert finding["steps"] == [13] and "autograd graph" in finding["advice"]


@pytest.mark.parametrize(("requests", "expandable"), [(12, False), (70, False), (20, True)])
def test_ever_longer_requests_grow_the_cache(report_on, requests, expandable):
    heap = scenes.serving([(100 + 20 * i) * MIB for i in range(requests)], expandable=expandable)
    finding = only_finding(report_on(heap.snapshot()), "cache_growth", 24)
    assert (values(finding)["live_growth_bytes"], values(finding).get("retries", 0)) == (0, heap.retries)
    assert "not a leak" in finding["advice"]
    assert "headroom" in finding["advice"] and "empty_cache" in finding["advice"]
    assert ("`PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True`" in finding["advice"]) != expandable


def test_a_cache_that_grows_with_a_kept_tensor_is_not_called_harmless(report_on):
    heap = Allocator()
    history = heap.malloc(MIB, scenes.in_loop(20))
    for step in range(2, 40):
        heap.free(heap.malloc(MIB, scenes.in_loop(41)))
        older, history = history, heap.malloc(4 * step * MIB, scenes.in_loop(48))
        heap.free(older)
    advice = only_finding(report_on(heap.snapshot()), "cache_growth", 48)["advice"]
    assert "grew too" in advice and "not a leak" not in advice


@pytest.mark.parametrize(("capacity", "harm"), [(2 * GIB, "failed"), (80 * GIB, "took a new segment")])
def test_fragments_lead_to_the_line_that_holds_their_segments(report_on, capacity, harm):
    finding = only_finding(report_on(scenes.fragmenting(capacity).snapshot()), "fragmentation", 33)
    assert f"400 MiB {harm}" in finding["title"]
    assert (values(finding)["free_bytes"], values(finding)["largest_free_bytes"]) == (
        9 * 198 * MIB,
        198 * MIB,
    )
    assert "`PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True`" in finding["advice"]


def test_advice_fits_the_jobs_pytorch(report_on):
    def advice(snapshot):
        return only_finding(report_on(snapshot), "fragmentation", 33)["advice"]

    snapshot = scenes.fragmenting().snapshot()
    assert "`max_split_size_mb:128`" in advice({**snapshot, "device_traces": []})
    limited = advice(
        {**snapshot, "allocator_settings": {"PYTORCH_HIP_ALLOC_CONF": "a:1", "max_split_size": GIB}}
    )
    assert (
        "`PYTORCH_HIP_ALLOC_CONF=expandable_segments:True` (with its" in limited
        and "max_split" not in limited
    )
    assert advice(as_of_torch_2_0(snapshot)).startswith(
        "Start the job with `PYTORCH_CUDA_ALLOC_CONF=max_split_size_mb:128`"
    )


def test_ranks_share_a_finding_which_leads_the_text(gputap, tmp_path):
    folder = tmp_path / "snapshots"
    folder.mkdir()
    for rank, size in {0: 4, 2: 5 * MIB, 3: 4, 10: 9 * MIB, 11: 5 * MIB}.items():
        save(folder / f"rank{rank}_memory.pickle", scenes.leaking(size, layers=1).snapshot())
    finding = only_finding(gputap.report(folder), "memory_leak", 48)
    assert (finding["ranks"], finding["processes"], finding["process"]) == ([2, 10, 11], [1, 3, 4], 3)
    text = " ".join(gputap.run("report", folder).stdout.split())
    assert text.startswith(
        "GPU memory leaks: 9.00 MiB from each step is never freed, on rank 10 and 2 more. "
        "Look at main (/job/train.py:48)."
    )
    assert "Details of rank 10, the one that is shortest of memory" in text


def test_the_web_headline_has_the_reports_findings(gputap, tmp_path):
    path = save(tmp_path / "a.pickle", scenes.fragmenting().snapshot())
    server = gputap.start("view", "--no-browser", path)
    api, address = Api(), urlsplit("http://" + server.wait_for_line("http://"))
    api.port, api.token = address.port, parse_qs(address.query)["token"][0]
    headline = api.get("headline")
    assert headline["findings"] == gputap.report(path)["findings"] != []
    assert "ran out of memory" in headline["sentences"][0]["text"]
