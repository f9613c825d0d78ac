"""Matching, held against simulated jobs in which it is known who met whom."""

import json
import random
import shutil

import pytest

from simulated_ranks import Job, expected_totals, totals, unmatched
from support.traces import US

DETAILS = pytest.mark.parametrize("detail", ["names", "groups", "sequence"])


def check(gputap, job, folder, **options):
    collectives = gputap.report(job.save(folder, **options))["collectives"]
    assert totals(collectives) == expected_totals(job.meetings())
    return collectives


@DETAILS
def test_the_slow_rank_is_named(gputap, tmp_path, detail):
    job = Job(4, detail).train(10, slow={2: 2000})
    collectives = check(gputap, job, tmp_path / "job")
    assert collectives["straggler"]["rank"] == 2
    assert collectives["in_inferred_groups"] == (20 if detail == "names" else 0)


def test_ranks_that_take_turns_have_no_straggler(gputap, tmp_path):
    job = Job(4)
    for step in range(8):
        job.train(1, slow={step % 4: 2000})
    assert check(gputap, job, tmp_path / "job")["straggler"] is None
    assert "last to arrive" not in gputap.run("report", tmp_path / "job").stdout


def test_a_rank_that_is_always_last_by_little_is_no_straggler(gputap, tmp_path):
    job = Job(4, jitter=0).train(10, slow={1: 20})
    assert check(gputap, job, tmp_path / "job")["straggler"] is None


@DETAILS
def test_windows_may_begin_and_end_anywhere(gputap, tmp_path, detail):
    windows = [range(30), range(3, 35), range(8, 40)]
    job = Job(3, detail).train(20).keep(lambda part: part.number in windows[part.rank])
    collectives = check(gputap, job, tmp_path / "job")
    assert unmatched(collectives) == {"outside_window": 3 + 5}
    assert collectives["partial"] == 5 + 5


@DETAILS
def test_a_lost_event_costs_only_its_own_match(gputap, tmp_path, detail):
    lost = {(0, 5), (1, 6), (1, 12)}
    job = Job(2, detail).train(10).keep(lambda part: (part.rank, part.number) not in lost)
    assert unmatched(check(gputap, job, tmp_path / "job")) == {"no_partner": 3}


@pytest.mark.parametrize("lacking", [{9}, range(20)])
def test_a_rank_may_lack_some_or_all_sizes(gputap, tmp_path, lacking):
    job = Job(3).train(10)
    for part in job.parts:
        if part.rank == 1 and part.number in lacking:
            part.args = {**part.args, "In msg nelems": 0, "Out msg nelems": 0}
    assert [row["bytes"] for row in check(gputap, job, tmp_path / "job")["operations"]] == [4000]


def test_back_to_back_collectives_are_not_confused_where_each_rank_lost_one(gputap, tmp_path):
    job = Job(2)
    job.compute(1000)
    for _ in range(12):
        job.meet()
    check(gputap, job.keep(lambda part: (part.rank, part.number) not in {(0, 6), (1, 5)}), tmp_path / "job")


@DETAILS
@pytest.mark.parametrize("offset", [90, -1700, 4600, 31_000, 3_600_000_000])
def test_a_clock_s_offset_is_found_though_windows_differ(gputap, tmp_path, detail, offset):
    job = Job(3, detail).train(30, slow={0: 900}).keep(lambda part: part.rank != 2 or part.number > 6)
    collectives = check(gputap, job, tmp_path / "job", clock=lambda rank, time: time + offset * (rank == 2))
    found = [rank["clock_offset_ns"] for rank in collectives["ranks"]]
    assert found == pytest.approx([0, 0, -offset * US], abs=3 * US)
    assert collectives["ranks"][2]["clock_uncertainty_ns"] <= 5 * US


@pytest.mark.parametrize("offset", [0, 700, 5_000_000])
def test_a_job_that_repeats_itself_exactly_is_not_shifted_by_a_step(gputap, tmp_path, offset):
    job = Job(2, jitter=0).train(12, slow={1: 400})
    check(gputap, job, tmp_path / "job", clock=lambda rank, time: time + offset * rank)


@pytest.mark.parametrize("offset", [11_280, 29_050])
def test_an_offset_of_several_steps_is_found_in_a_very_regular_job(gputap, tmp_path, offset):
    job = (
        Job(2, jitter=30)
        .train(40)
        .keep(lambda part: part.number in range(10 * part.rank, 70 + 5 * part.rank))
    )
    check(gputap, job, tmp_path / "job", clock=lambda rank, time: time + offset * rank)


def test_an_offset_that_cannot_be_told_matches_nothing(gputap, tmp_path):
    job = Job(2, jitter=0).train(12).keep(lambda part: part.rank == 0 or 3 < part.number < 16)
    job.save(tmp_path / "job", clock=lambda rank, time: time + 5_000_000 * rank)
    assert unmatched(gputap.report(tmp_path / "job")["collectives"]) == {"unaligned": 24 + 12}


def test_a_capture_s_anchors_tell_an_offset_that_the_ends_cannot(gputap, tmp_path):
    job = Job(2, "names", jitter=0).train(12).keep(lambda part: part.rank == 0 or 3 < part.number < 16)
    job.save(tmp_path / "job", clock=lambda rank, time: time + 5_000_000 * rank)
    gputap.run("import", tmp_path / "job", "-o", tmp_path / "profile")
    path = tmp_path / "profile/manifest.json"
    manifest = json.loads(path.read_text())
    manifest["hosts"] = []
    for rank, process in enumerate(manifest["processes"]):
        process.update(host=f"node{rank}", origin=None)
        anchors = {"anchor_monotonic_ns": 1 + 5_000_000 * US * rank, "anchor_realtime_ns": 17 * 10**17}
        manifest["hosts"].append({"name": process["host"], **anchors})
    path.write_text(json.dumps(manifest))
    assert totals(gputap.report(tmp_path / "profile")["collectives"]) == expected_totals(job.meetings())


def test_a_clock_may_drift(gputap, tmp_path):
    job = Job(2)
    for _ in range(100):
        job.compute(100_000)
        job.meet(transfer=30)
    check(gputap, job, tmp_path / "job", clock=lambda rank, time: time + rank * (2000 + time * 40 // 10**6))


def train_on_a_mesh(job, width, steps, slow=None):
    for _ in range(steps):
        for _ in range(3):
            job.compute(800, slow)
            for first in range(0, job.size, width):
                job.meet(range(first, first + width), transfer=100, stream=20)
        job.compute(500)
        for first in range(width):
            job.meet(range(first, job.size, width), transfer=150, stream=24)
    return job


@DETAILS
@pytest.mark.parametrize("seed", range(3))
def test_groups_that_interleave_stay_apart(gputap, tmp_path, detail, seed):
    job = train_on_a_mesh(Job(8, detail, seed), width=2, steps=12, slow={5: 400})
    collectives = check(gputap, job, tmp_path / "job", clock=lambda rank, time: time + rank // 4 * 2500)
    assert {row["group_size"] for row in collectives["operations"]} == {2, 4}
    assert collectives["straggler"]["rank"] == 5


def test_unnamed_groups_that_all_wait_long_for_one_rank_stay_apart(gputap, tmp_path):
    job = train_on_a_mesh(Job(16, "names"), width=4, steps=20, slow={13: 900})
    assert check(gputap, job, tmp_path / "job", host_name="node7")["straggler"]["rank"] == 13


@DETAILS
@pytest.mark.parametrize("seed", range(4))
def test_random_windows_losses_and_offsets(gputap, tmp_path, detail, seed):
    chance = random.Random(seed)
    job = Job(5, detail, seed).train(40)
    windows = [range(chance.randrange(20), chance.randrange(60, 81)) for _ in range(5)]
    offsets = [chance.randrange(-20_000, 20_000) for _ in range(5)]
    job.keep(lambda part: part.number in windows[part.rank] and chance.random() > 0.03)
    check(gputap, job, tmp_path / "job", clock=lambda rank, time: time + offsets[rank])


@DETAILS
def test_another_run_of_the_job_is_not_matched(gputap, tmp_path, detail):
    Job(2, detail, seed=1).train(20).keep(lambda part: part.rank == 0).save(tmp_path / "job")
    other = Job(2, detail, seed=2).train(20).keep(lambda part: part.rank == 1)
    other.save(tmp_path / "job", clock=lambda rank, time: time + 600_000_000)
    collectives = gputap.report(tmp_path / "job")["collectives"]
    assert (collectives["matched"], collectives["wait_ns"]) == (0, None)
    assert unmatched(collectives) == {"unaligned": 80}


def test_two_whole_runs_are_each_matched_within_themselves(gputap, tmp_path):
    jobs = [Job(3, seed=seed).train(10) for seed in (1, 2)]
    jobs[0].save(tmp_path / "first")
    jobs[1].save(tmp_path / "second", clock=lambda rank, time: time + 600_000_000)
    gputap.run("import", tmp_path / "first", tmp_path / "second", "-o", tmp_path / "both")
    found = totals(gputap.report(tmp_path / "both")["collectives"])
    expected = expected_totals(jobs[0].meetings() + jobs[1].meetings())
    assert (found["matched"], found["transfer_ns"]) == (expected["matched"], expected["transfer_ns"])


def test_sequence_numbers_outweigh_a_shared_host_name(gputap, tmp_path):
    job = Job(2, detail="sequence").train(10)
    job.save(tmp_path / "job", clock=lambda rank, time: time + 200_000 * rank, host_name="container")
    assert gputap.report(tmp_path / "job")["collectives"]["matched"] == 20


def test_processes_of_one_host_are_not_shifted_onto_each_other(gputap, tmp_path):
    job = Job(2).train(10)
    job.save(tmp_path / "job", clock=lambda rank, time: time + 200_000 * rank, host_name="node7")
    assert unmatched(gputap.report(tmp_path / "job")["collectives"]) == {"unaligned": 40}


def test_a_second_file_of_one_rank_is_left_out(gputap, tmp_path):
    job = Job(3).train(5)
    shutil.copy(job.save(tmp_path / "job") / "rank1.json", tmp_path / "job/copy.json")
    collectives = gputap.report(tmp_path / "job")["collectives"]
    assert unmatched(collectives) == {"duplicate_rank": 10}
    assert totals(collectives)["ranks"] == expected_totals(job.meetings())["ranks"]


def test_sends_pair_with_their_receives_only(gputap, tmp_path):
    job = Job(4)
    for _ in range(8):
        for first in (0, 2, 1):
            job.compute(1000)
            job.meet([first, first + 1], "send", stream=30 + first)
            for part, operation in zip(job.parts[-2:], ("send", "recv"), strict=True):
                whole = {"Group size": 4, "Process Group Name": "0", "Process Group Ranks": "[0, 1, 2, 3]"}
                part.args = {**part.args, **whole, "Collective name": operation}
    (row,) = check(gputap, job, tmp_path / "job")["operations"]
    assert (row["operation"], row["group_size"], row["count"]) == ("send_recv", 2, 24)


def test_a_root_that_leaves_a_broadcast_early_is_not_the_last(gputap, tmp_path):
    job = Job(3, "sequence", jitter=0).train(3)
    job.compute(100, slow={1: 5000})
    job.meet(operation="broadcast")
    root = job.parts[-3]
    root.end = root.start + 10
    longest = gputap.report(job.save(tmp_path / "job"))["collectives"]["longest_waits"][0]
    assert (longest["last_rank"], longest["transfer_ns"], longest["wait_ns"]) == (1, 200 * US, 5000 * US)
