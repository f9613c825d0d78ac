"""What the sampler reports of a live interpreter."""

import json
import os
import resource
import subprocess
import time
from itertools import pairwise
from pathlib import Path

import pytest
from sampled_job import (
    TOOLS,
    all_blocked,
    assert_stacks_match,
    each_python,
    has_gil,
    job,
    minor_of,
    names,
    one_python,
    sample,
    sample_until,
)


@each_python
def test_stacks_equal_the_interpreters_own(python):
    with job(python, "known_stacks.py") as (process, expected):
        assert_stacks_match(process.pid, expected)


@each_python
def test_every_instruction_has_the_interpreters_line(python):
    with job(python, "line_tables.py") as (_, codes):
        tables = "".join(f"{first} {2 * len(lines)} {table}\n" for first, table, lines in codes)
    output = subprocess.check_output([TOOLS / "dump_lines", str(minor_of(python))], input=tables, text=True)
    assert len(codes) > 200
    assert [list(map(int, line.split())) for line in output.splitlines()] == [code[2] for code in codes]


@each_python
def test_a_spinning_thread_has_the_cpu_and_the_gil(python):
    with job(python, "scenes.py", "spinning_thread") as (process, facts):
        expected = {(process.pid, False, False), (facts["tid"], True, has_gil(python))}
        dump = sample_until(
            process.pid,
            lambda dump: (
                {(stack["tid"], stack["on_cpu"], stack["holds_gil"]) for stack in dump["stacks"]} == expected
            ),
        )
        with open(f"/proc/{process.pid}/task/{facts['tid']}/comm") as file:
            name = file.read().rstrip("\n")
    spinning = [stack for stack in dump["stacks"] if stack["on_cpu"]]
    assert all("spin" in names(stack) and stack["thread_name"] == name for stack in spinning)
    assert not any(stack["in_gc"] for stack in dump["stacks"])


@each_python
def test_each_thread_shows_what_it_waits_for(python):
    if not has_gil(python):
        pytest.skip("it has no GIL to wait for")
    waits = ["none", "gil", "lock", "sleep", "disk", "input"]

    def states(dump):
        return {(stack["tid"], waits[stack["wait"]], stack["in_gc"]) for stack in dump["stacks"]}

    with job(python, "scenes.py", "waiting") as (process, tids):
        expected = {(tids[wait], wait, False) for wait in ("gil", "lock", "sleep")}
        expected |= {(process.pid, "input", False), (tids["collector"], "none", True)}
        sample_until(process.pid, lambda dump: states(dump) == expected)


@each_python
def test_a_thread_can_hold_the_gil_off_cpu(python):
    with job(python, "scenes.py", "sleeping_with_gil") as (process, _):
        (stack,) = sample_until(process.pid, lambda dump: all_blocked(dump) and len(dump["stacks"]) == 1)[
            "stacks"
        ]
    assert names(stack) == ["<module>", "sleeping_with_gil"]
    assert stack["holds_gil"] == has_gil(python)


@one_python
def test_a_thread_that_moves_between_two_sleeps_is_read_again(python):
    with job(python, "scenes.py", "napping") as (process, _):
        sample_until(
            process.pid,
            lambda dump: (
                {"nap_here", "nap_there"} <= {names(s)[-1] for s in dump["stacks"] if not s["on_cpu"]}
            ),
            samples=100,
            interval_us=1000,
        )


@each_python
def test_deep_recursion_is_cut_at_the_outer_end(python):
    with job(python, "scenes.py", "deep") as (process, _):
        (stack,) = sample_until(process.pid, all_blocked)["stacks"]
    assert names(stack) == ["[outer frames cut]"] + ["descend"] * 1024


@each_python
def test_code_at_a_reused_address_has_its_own_name(python):
    with job(python, "scenes.py", "compiling") as (process, _):
        dump = sample_until(process.pid, lambda dump: len(dump["stacks"]) > 30, samples=300, interval_us=500)
    napping = [stack["frames"] for stack in dump["stacks"] if names(stack)[-1] == "nap_here"]
    assert napping
    for *_, runner, generated, _ in napping:
        number = int(generated["function"][1:])
        assert (runner["function"], generated["file"]) == (f"run_{number % 3}", f"{number}.py")


@each_python
def test_threads_that_come_and_go_keep_their_own_ids(python):
    with job(python, "scenes.py", "starting_threads") as (process, _):
        dump = sample_until(
            process.pid,
            lambda dump: len({s["tid"] for s in dump["stacks"]}) > 20,
            samples=300,
            interval_us=300,
        )
    for stack in dump["stacks"]:
        if "brief" in names(stack) or "starting_threads" in names(stack):
            assert (stack["tid"] == process.pid) == ("starting_threads" in names(stack))


@one_python
def test_more_threads_than_descriptors_are_all_sampled(python):
    with job(python, "scenes.py", "crowded") as (process, _):
        dump = sample_until(
            process.pid, all_blocked, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))
        )
    assert (len(dump["stacks"]), dump["dropped"]) == (201, 0)


@each_python
def test_a_thread_in_a_subinterpreter_is_reported_once(python):
    with job(python, "scenes.py", "subinterpreter") as (process, tid):
        dump = sample_until(process.pid, all_blocked)
    found = {stack["tid"]: names(stack) for stack in dump["stacks"]}
    assert found == {process.pid: ["<module>", "subinterpreter"], tid: ["<module>", "inside"]}
    assert len(dump["stacks"]) == 2


def count_sleeps(pid):
    return int(Path(f"/proc/{pid}/status").read_text().split("\nvoluntary_ctxt_switches:")[1].split()[0])


@one_python
def test_a_job_may_exit_while_it_is_sampled(python):
    with job(python, "scenes.py", "exiting") as (process, _):
        command = [TOOLS / "dump_stacks", str(process.pid), "1000000", "10"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as sampler:
            # It sleeps once after each sample.
            while sampler.poll() is None and count_sleeps(sampler.pid) < 500:
                time.sleep(0.01)
            process.stdin.close()
            dump = json.load(sampler.stdout)
        assert process.wait() == 7
    assert dump["samples"] < 1_000_000
    assert any("exiting" in names(stack) for stack in dump["stacks"])


CALLEES = {
    "<module>": {"calls", "generators", "exceptions"},
    "calls": {"a", "b"},
    "generators": {"a_resume", "b_resume"},
    "exceptions": {"a_catch", "b_catch"},
}
for side in "ab":
    CALLEES |= {
        side: {f"{side}1"},
        f"{side}1": {f"{side}2"},
        f"{side}_resume": {f"{side}_generator"},
        f"{side}_generator": {f"{side}1"},
        f"{side}_catch": {f"{side}_raise", f"{side}2"},
    }


def could_exist(stack):
    chain = names(stack)
    return chain[0] == "<module>" and all(inner in CALLEES.get(outer, ()) for outer, inner in pairwise(chain))


@each_python
@pytest.mark.parametrize("race", ["calls", "generators", "exceptions"])
@pytest.mark.parametrize("shares_cpu", [False, True])
def test_racing_calls_give_no_mixed_stack(python, race, shares_cpu):
    """On another CPU the job moves under the read. On the same one it stands halfway through a change."""
    cpus = sorted(os.sched_getaffinity(0))
    samples = int(os.environ.get("GPUTAP_RACE_SAMPLES", "1500"))
    with job(python, "racing.py", race) as (process, _):
        sample_until(process.pid, lambda dump: any(race in names(stack) for stack in dump["stacks"]))
        os.sched_setaffinity(process.pid, cpus[:1])
        own_cpus = cpus[:1] if shares_cpu else cpus[-1:]
        dump = sample(
            process.pid, samples, int(shares_cpu), preexec_fn=lambda: os.sched_setaffinity(0, own_cpus)
        )
    false = sum(stack["count"] for stack in dump["stacks"] if not could_exist(stack))
    print(f"{false} false and {dump['dropped']} dropped of {samples}")
    assert sum(stack["count"] for stack in dump["stacks"]) + dump["dropped"] == samples
    # Without a pause, a mix can be made rare but not impossible.
    assert false <= max(1, samples // 10000)
    # A busy machine interrupts the reads, and so drops more.
    assert dump["dropped"] <= samples // 4
