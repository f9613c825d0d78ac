"""Sizes, bandwidth, and the forms in which collectives are shown."""

import json

import pytest

from simulated_ranks import Job
from support.traces import US, Trace

GENERIC = "ncclDevKernel_Generic(ncclDevKernelArgsStorage<4096ul>)"


def lone_operations(gputap, trace, tmp_path):
    return gputap.report(trace.save(tmp_path / "trace.json"))["collectives"]["operations"]


def described(operation, count_in, count_out, **more):
    sizes = {"In msg nelems": count_in, "Out msg nelems": count_out}
    return {"Collective name": operation, "dtype": "Half", "Group size": 4, **sizes, **more}


def words(child):
    return " ".join(child.stdout.split())


def test_bus_bandwidth_has_each_operation_s_factor(gputap, tmp_path):
    cases = {
        "all_reduce": (described("allreduce", 4000, 4000), 1.5),
        "all_gather": (described("_allgather_base", 1000, 4000), 0.75),
        "reduce_scatter": (described("reduce_scatter_tensor_coalesced", 4000, 1000), 0.75),
        "all_to_all": (described("all_to_allv", 4000, 4000), 0.75),
        "broadcast": (described("broadcast", 4000, 4000), 1),
        "reduce": (described("reduce", 4000, 4000), 1),
        "gather": (described("gather", 1000, 0), 0.75),
        "scatter": (described("scatter", 0, 1000), 0.75),
        "send": (described("send", 4000, 4000), 1),
    }
    trace = Trace()
    for index, (args, _) in enumerate(cases.values()):
        trace.kernel(GENERIC, 100 * index + 10, 8, args=args)
    found = {row["operation"]: row for row in lone_operations(gputap, trace, tmp_path)}
    assert {name: (row["bytes"], row["bus_bytes_per_second"]) for name, row in found.items()} == {
        name: (8000, factor * 1e9) for name, (_, factor) in cases.items()
    }
    assert not any(row["complete"] or row["wait_ns"] is not None for row in found.values())


def test_a_kernel_is_described_by_the_spans_around_its_launch_or_with_its_id(gputap, tmp_path):
    trace = Trace()
    trace.annotation("nccl:all_reduce", 10, 20, args={"Input Dims": [[10, 3]], "Input type": ["double"]})
    trace.annotation("nccl:broadcast", 15, 20, tid=101)
    trace.kernel(GENERIC, 500, 30, launched=20)
    trace.operator("record_param_comms", 40, 20, args={**described("reduce", 7, 7), "External id": 900})
    trace.gpu(GENERIC, 600, 20, args={"External id": 900})
    trace.operator("record_param_comms", 70, 20, args=described("wait", 0, 0))
    trace.kernel(GENERIC, 700, 10, launched=80)
    assert [(row["operation"], row["bytes"]) for row in lone_operations(gputap, trace, tmp_path)] == [
        ("all_reduce", 240),
        ("reduce", 14),
        ("unknown", None),
    ]


@pytest.mark.parametrize(
    ("ranks", "size"), [("[0, 2, 4]", 3), ([0, 2, 4], 3), ("[0, 1, 2, ...]", None), ("[]", None)]
)
def test_a_whole_list_of_ranks_gives_the_group_s_size(gputap, tmp_path, ranks, size):
    trace = Trace()
    trace.kernel(GENERIC, 10, 5, args={"Collective name": "allreduce", "Process Group Ranks": ranks})
    assert lone_operations(gputap, trace, tmp_path)[0]["group_size"] == size


def test_sizes_that_make_no_sense_are_unknown(gputap, tmp_path):
    trace = Trace()
    for index, count in enumerate([-5, 2**62 + 1, 2**70, 1.5, "many", None]):
        trace.kernel(GENERIC, 10 * index + 10, 5, args=described("allreduce", count, count))
    trace.kernel(GENERIC, 100, 5, args=described("allreduce", 5, 5, dtype="Unheard of"))
    (row,) = lone_operations(gputap, trace, tmp_path)
    assert (row["count"], row["bytes"], row["bus_bytes_per_second"]) == (7, None, None)


def test_times_and_sizes_at_their_limits_do_not_wrap_around(gputap, tmp_path):
    far_us = 2**63 // US // 2 - 10**7
    (tmp_path / "job").mkdir()
    for rank in range(3):
        trace = Trace(
            distributedInfo={"rank": rank, "world_size": 3}, baseTimeNanoseconds=(rank // 2) * (2**62 - 1)
        )
        for index in range(40):
            args = described("_allgather_base", 2**61, 0, Seq=index, **{"Process Group Name": "0"})
            trace.gpu(GENERIC, index + rank % 2 * far_us, 1 if rank % 2 else far_us, args=args)
        trace.save(tmp_path / f"job/{rank}.json")
    collectives = gputap.report(tmp_path / "job")["collectives"]
    assert all(rank["total_ns"] > 0 and (rank["wait_ns"] or 0) >= 0 for rank in collectives["ranks"])
    assert {row["bytes"] for row in collectives["operations"]} == {None}
    assert "all_gather" in gputap.run("report", tmp_path / "job").stdout


def test_a_profile_without_collectives_says_nothing_of_them(gputap, tmp_path):
    trace = Trace()
    trace.annotation("nccl:all_reduce", 1, 5)
    trace.kernel("gemm", 10, 5)
    assert gputap.report(trace.save(tmp_path / "trace.json"))["collectives"] is None
    assert "ollective" not in gputap.run("report", tmp_path / "trace.json").stdout


def test_the_text_names_the_straggler_and_the_clock(gputap, tmp_path):
    job = Job(12, jitter=0).train(4, slow={9: 1000})
    job.save(tmp_path / "job", clock=lambda rank, time: time + 300 * (rank == 4))
    text = words(gputap.run("report", tmp_path / "job"))
    assert text.startswith("Rank 9 holds up") and "came last to 4 of its 8 collectives" in text
    assert "is the last to arrive" not in text
    assert "all_reduce 3.91 KiB 12 8 100% 200 µs 458 µs 36.7 MB/s" in text
    assert "the 8 of 12 that caused most waiting" in text
    assert "clock of rank 4 (pid 100) is 300 µs ± 0 ns ahead of that of rank 0" in text


def test_the_tables_hold_every_collective_and_every_arrival(gputap, tmp_path):
    job = Job(3, "sequence").train(3, slow={1: 1000}).keep(lambda part: part.number or part.rank == 2)
    gputap.run("import", job.save(tmp_path / "job"), "-o", tmp_path / "profile")

    def query(sql):
        rows = json.loads(gputap.run("query", tmp_path / "profile", sql, "--format", "json").stdout)
        return [tuple(row.values()) for row in rows]

    alone, *met = job.meetings()
    assert query("SELECT transfer_ns, last_rank, matched_by FROM collectives ORDER BY id") == [
        (*min((duration, rank) for rank, duration in meeting), "sequence") for meeting in met
    ]
    assert query(
        "SELECT rank, a.wait_ns + transfer_ns FROM collective_arrivals a "
        "JOIN collectives ON id = collective_id ORDER BY id, rank"
    ) == [part for meeting in met for part in meeting]
    assert query(
        "SELECT rank, duration_ns, wait_ns, unmatched_reason FROM collective_arrivals "
        "WHERE collective_id IS NULL"
    ) == [(*alone[0], None, "outside_window")]
