"""Collectives in real traces, and in a real job."""

import gzip
import json
import math
from pathlib import Path

import pytest

from simulated_ranks import expected_totals, totals, unmatched
from support.paths import dependency, shared

ELEMENT_BYTES = {"float": 4, "int": 4, "long int": 8}


def profile_of(gputap, *names):
    folder = gputap.new_folder()
    gputap.run("import", *(shared(f"traces/files/{name}") for name in names), "-o", folder)
    return folder


def events_in_order(name, category, prefix):
    events = json.loads(gzip.decompress(shared(f"traces/files/{name}").read_bytes()))["traceEvents"]
    chosen = [event for event in events if event.get("cat") == category and event["name"].startswith(prefix)]
    return sorted(chosen, key=lambda event: event["ts"])


def durations_ns(name):
    return [round(kernel["dur"] * 1000) for kernel in events_in_order(name, "kernel", "nccl")]


def test_eight_ranks_of_one_job_agree_with_a_match_by_order(gputap):
    names = [f"param_dlrm_set_8of8_rank{rank}.json.gz" for rank in range(8)]
    collectives = gputap.report(profile_of(gputap, *reversed(names)))["collectives"]
    by_collective = list(zip(*map(durations_ns, names), strict=True))
    assert totals(collectives) == expected_totals([list(enumerate(ranks)) for ranks in by_collective])
    assert collectives["straggler"]["rank"] == 7

    def input_bytes(span):
        return math.prod(span["args"]["Input Dims"][0]) * ELEMENT_BYTES[span["args"]["Input type"][0]]

    spans = zip(*(events_in_order(name, "user_annotation", "nccl:") for name in names), strict=True)
    found = sorted(collectives["longest_waits"], key=lambda collective: collective["id"])
    for collective, ranks, durations in zip(found, spans, by_collective, strict=True):
        operation, size = ranks[0]["name"].removeprefix("nccl:"), max(map(input_bytes, ranks))
        factor = {"all_reduce": 2 * 7 / 8, "all_to_all": 7 / 8}[operation]
        assert (collective["operation"], collective["bytes"], collective["complete"]) == (
            operation,
            size,
            True,
        )
        assert collective["bus_bytes_per_second"] == pytest.approx(size * factor / min(durations) * 1e9)


def test_two_ranks_that_each_lack_half_of_the_events(gputap):
    names = [f"hta_set_2of128_rank{rank}.json.gz" for rank in range(2)]
    collectives = gputap.report(profile_of(gputap, *names))["collectives"]
    first, second = map(durations_ns, names)
    # The kernels that the same operation launched, and that end within 0.4 ms of each other.
    pairs = [(1, 0), (2, 2), (4, 4), (8, 8), (9, 9)]
    expected = expected_totals([[(0, first[i]), (1, second[j])] for i, j in pairs])
    assert totals(collectives) == {**expected, "unmatched": 10}
    assert not any(row["complete"] or row["group_size"] for row in collectives["operations"])


def test_processes_without_a_rank(gputap):
    collectives = gputap.report(profile_of(gputap, "nsys_2gpu_nccl.sqlite"))["collectives"]
    assert (collectives["matched"], unmatched(collectives)) == (31, {})
    assert [rank["rank"] for rank in collectives["ranks"]] == [None, None]


@pytest.mark.parametrize(
    ("name", "count", "size", "group_size"),
    [
        ("hta_nccl_metadata.json.gz", 21, 6637568 * 4, 2),
        ("tracelens_mi300_resnet_rccl.json.gz", 17, 8816192 * 2, 8),
    ],
)
def test_a_rank_alone_has_sizes_and_bounds_but_no_waiting(gputap, name, count, size, group_size):
    profile = profile_of(gputap, name)
    collectives = gputap.report(profile)["collectives"]
    assert (unmatched(collectives), collectives["wait_ns"]) == ({"alone": count}, None)
    (row,) = [row for row in collectives["operations"] if row["bytes"] == size]
    assert (row["operation"], row["group_size"], row["complete"]) == ("all_reduce", group_size, False)
    text = gputap.run("report", profile).stdout
    assert "Waiting cannot be told" in text
    assert "≥" in text


def test_the_rank_that_sleeps_in_a_gloo_job_is_named(start, gputap, tmp_path):
    steps, traces = 6, tmp_path / "traces"
    traces.mkdir()
    job = (dependency("torch/bin/python"), Path(__file__).parent / "jobs/late_rank.py", traces, 1, steps)
    ranks = [
        start(*job, env={"RANK": str(rank), "WORLD_SIZE": "2", "GLOO_SOCKET_IFNAME": "lo"}) for rank in (0, 1)
    ]
    for rank in ranks:
        rank.wait()
        assert rank.status == 0, rank
    collectives = gputap.report(traces)["collectives"]
    assert collectives["straggler"]["rank"] == 1
    row = collectives["operations"][0]
    assert (row["operation"], row["bytes"], row["complete"]) == ("all_reduce", (256 + 1) * 128 * 4, True)
    assert "Rank 1 " in gputap.run("report", traces).stdout.split("Processes")[0]
