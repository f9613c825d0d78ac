"""The server opens stored profiles when they are asked for, and closes them again."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from fleets import running
from support import proc
from support.traces import Trace
from support.waiting import wait_for

MOST_OPEN = 8


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    with running(tmp_path_factory.mktemp("profiles")) as started:
        yield started


@pytest.fixture(scope="module")
def profiles(fleet):
    """The ids of more profiles than can be open. Profile N has one kernel, named kernelN."""
    ids = []
    for number in range(MOST_OPEN + 2):
        trace = Trace()
        trace.kernel(f"kernel{number}", 10, 20)
        ids.append(
            fleet.upload({f"{number}.json": trace.save(fleet.folder / "trace.json").read_bytes()})["profile"]
        )
    return ids


def ask_kernel(fleet, profile, **options):
    reply = fleet.ask(f"/profiles/{profile}/processes/0/kernels", **options)
    return reply.json["rows"][0]["name"] if reply.status == 200 else reply.status


def is_held(fleet, profile):
    return any(profile in target for target in proc.descriptors(fleet.child.pid))


def test_the_profile_that_was_used_longest_ago_makes_room(fleet, profiles):
    fleet.get(f"/profiles/{profiles[1]}/timeline")
    assert is_held(fleet, profiles[1])
    for number, profile in enumerate(profiles):
        assert (ask_kernel(fleet, profile), ask_kernel(fleet, profiles[0])) == (f"kernel{number}", "kernel0")
    assert {profile["id"] for profile in fleet.get("/profiles")["profiles"]} == {profiles[0], *profiles[3:]}
    assert fleet.measure("gputap_open_profiles") == MOST_OPEN
    wait_for(lambda: not is_held(fleet, profiles[1]), "the idle thread of the timeline to let go")
    assert fleet.get(f"/profiles/{profiles[1]}/info")["name"] == "1.json"


@pytest.mark.parametrize("profile", ["0", "..", "%2e%2e", "f" * 32, "f" * 300])
def test_there_is_no_profile_but_the_stored_ones(fleet, profiles, profile):
    assert ask_kernel(fleet, profile) == 404


def test_profiles_are_closed_when_they_are_deleted_while_being_read(fleet, profiles):
    reader = fleet.mint("viewer")

    def read_until_gone(number):
        while (answer := ask_kernel(fleet, profiles[number], token=reader)) != 404:
            # A request that was at work may find the files gone. If deleting is slow, these pass their rate.
            assert answer in (f"kernel{number}", 500, 429)

    with ThreadPoolExecutor(len(profiles)) as pool:
        readers = pool.map(read_until_gone, range(len(profiles)))
        for profile in profiles:
            fleet.get(f"/captures/{profile}", method="DELETE")
            assert ask_kernel(fleet, profile) == 404
        list(readers)
    assert fleet.get("/profiles")["profiles"] == []
    wait_for(lambda: not any(is_held(fleet, profile) for profile in profiles), "all to be closed")
