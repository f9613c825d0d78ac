"""Traces that users send to a server."""

import pytest

from parts import depot_in, token_of
from support.traces import US, Trace
from support.waiting import wait_for


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("scratch")


@pytest.fixture(scope="module")
def depot(tmp_path_factory, scratch):
    with depot_in(tmp_path_factory.mktemp("depot"), env={"TMPDIR": scratch}) as depot:
        yield depot


def test_two_users_upload_at_once_and_both_traces_outlast_a_kill(depot, scratch, tmp_path):
    fleet, uploads = depot.fleet, {}
    for user, busy in ("first", 20), ("other", 30):
        trace = Trace()
        trace.kernel("kernel", 10, busy)
        content = trace.save(tmp_path / "trace.json").read_bytes()
        begun = fleet.get("/uploads", method="POST", token=token_of(user), bytes=len(content))
        uploads[user] = f"/uploads/{begun['id']}", content, busy
    for method in "GET", "DELETE":
        assert fleet.ask(uploads["other"][0], method=method).status == 404
    for user, (path, content, _) in uploads.items():
        fleet.get(f"{path}/files/0", method="PUT", token=token_of(user), body=content, name=f"../{user}.json")
        fleet.get(f"{path}/import", method="POST", token=token_of(user))
    # Nobody asks meanwhile, as when the page is closed.
    wait_for(lambda: len(depot.history()) == 2, "both imports")
    ids = {
        user: wait_for(lambda p=path, u=user: fleet.get(p, token=token_of(u))["profile"], "its id")
        for user, (path, *_) in uploads.items()
    }
    assert not list(scratch.glob("*/upload-*")) and not depot.files("incoming")
    fleet.kill()
    fleet.start()
    for user, capture in ids.items():
        row = depot.outcome(capture)
        assert (row["kind"], row["name"], row["created_by"]) == ("upload", f"../{user}.json", user)
        report = fleet.get(f"/profiles/{capture}/processes/0/report")
        assert report["gpu_time"]["busy_ns"] == uploads[user][2] * US
    assert {e["name"] for e in fleet.get("/audit")["entries"] if e["action"] == "capture.upload"} == set(ids)


def test_only_so_many_are_under_way(depot):
    fleet = depot.fleet
    ids = [fleet.get("/uploads", method="POST", bytes=1)["id"] for _ in range(16)]
    assert "wait for one to end" in fleet.refusal("/uploads", 429, method="POST", bytes=1)
    fleet.get(f"/uploads/{ids[0]}", method="DELETE")
    fleet.get("/uploads", method="POST", bytes=1)
