"""Profiles in SeaweedFS, which the server reaches through a relay that tests break."""

import shutil
import uuid

import pytest

from parts import TRAINING, depot_in, files_of, make_part, pack
from relay import Relay
from seaweed import credentials, running_seaweed
from support.gputap import finish
from support.waiting import wait_for

S3_PIECE_BYTES = 16 << 20


@pytest.fixture(scope="module")
def seaweed(tmp_path_factory):
    with running_seaweed(tmp_path_factory.mktemp("seaweed")) as seaweed:
        yield seaweed


@pytest.fixture
def relay(seaweed):
    with Relay(seaweed.port) as relay:
        yield relay


@pytest.fixture
def prefix():
    return uuid.uuid4().hex


def settings(relay):
    unset = dict.fromkeys(
        ("AWS_ENDPOINT_URL_S3", "AWS_SESSION_TOKEN", "AWS_REGION", "AWS_DEFAULT_REGION"), ""
    )
    endpoint = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{relay.port}/", "no_proxy": "127.0.0.1"}
    return {**unset, **endpoint, **credentials("writer")}


@pytest.fixture
def depot(tmp_path, relay, prefix):
    with depot_in(tmp_path, "--data", f"s3://profiles/{prefix}/deep", env=settings(relay)) as depot:
        yield depot


def test_wrong_settings_stop_the_start_with_their_fix(gputap, relay, tmp_path):
    def refusal(place, **changes):
        arguments = "--data", place, "--state", tmp_path / "state", "--port", "0", "--no-local-agent"
        said = gputap.run("server", *arguments, env={**settings(relay), **changes}, status=1).stderr
        assert "secret/of" not in said
        return said

    assert "create the bucket" in refusal("s3://missing/x")
    assert "SignatureDoesNotMatch; check AWS_" in refusal("s3://profiles", AWS_SECRET_ACCESS_KEY="wrong")
    assert "InvalidAccessKeyId; check AWS_" in refusal("s3://profiles", **credentials("nobody"))
    assert "AccessDenied; allow" in refusal("s3://profiles", **credentials("reader"))
    assert "needs credentials" in refusal("s3://profiles", AWS_ACCESS_KEY_ID="")
    assert "takes s3://BUCKET/PREFIX" in refusal("s3://profiles/../other")
    relay.cut_from(lambda _: True)
    assert "check that it runs" in refusal("s3://profiles")


def test_a_large_part_survives_a_kill_in_the_midst_of_its_multipart_upload(
    depot, seaweed, relay, prefix, tmp_path
):
    folder = make_part(tmp_path / "part", 0, padding=S3_PIECE_BYTES)
    capture = depot.begin("a")

    def kill_at_second_piece(data):
        if b"?partNumber=2&" not in data:
            return data
        relay.mend()
        return depot.fleet.child.signal(9)

    relay.meddle = kill_at_second_piece
    sender = depot.start_sending(capture, "a", folder)
    depot.fleet.child.wait()
    assert len(seaweed.unfinished_uploads(prefix)) == 1 and not seaweed.objects(prefix)
    depot.fleet.start()
    finish(sender)
    depot.outcome(capture)
    assert depot.fleet.measure("gputap_received_bytes_total") == 0
    assert not seaweed.unfinished_uploads(prefix)
    keys = [f"{prefix}/deep/captures/{capture}/{name}" for name in ("part-1.tar", "record.json")]
    assert seaweed.objects(prefix) == keys
    depot.fleet.kill()
    depot.fleet.start()
    depot.assert_holds(capture, folder)


def test_while_the_store_is_down_nothing_is_acknowledged_shown_or_lost(depot, seaweed, relay, prefix):
    earlier = depot.store(TRAINING)
    capture = depot.begin("a")
    relay.cut_from(lambda _: True)
    sender = depot.start_sending(capture, "a", TRAINING)
    depot.assert_holds(earlier, TRAINING)
    depot.fleet.get(f"/captures/{earlier}", method="DELETE")
    sender.wait_until(lambda: "cannot use s3://" in sender.stderr, "it heard of the store")
    assert sender.status is None

    is_cut = relay.cut_from(lambda data: data.startswith(b"PUT") and b"record.json HTTP" in data)
    finish(sender)
    wait_for(is_cut.is_set, "publishing to begin")
    assert depot.fleet.get(f"/captures/{capture}")["state"] == "merging"
    assert depot.fleet.ask(f"/profiles/{capture}/info").status == 404
    depot.fleet.kill()
    relay.mend()
    depot.fleet.start()
    depot.assert_holds(capture, TRAINING)
    wait_for(lambda: all(capture in key for key in seaweed.objects(prefix)), "the deletion to be finished")


def test_a_short_outage_is_retried_unseen(depot, relay):
    failures = iter([True, True])
    relay.meddle = lambda data: None if data.startswith(b"PUT") and next(failures, False) else data
    depot.store(TRAINING)
    assert next(failures, None) is None and depot.fleet.measure("gputap_storage_failures_total") == 0


def test_a_server_that_lost_its_disk_finds_what_it_had_acknowledged(depot):
    published = depot.store(TRAINING, name="before the loss")
    before = depot.outcome(published)
    unfinished = depot.begin("a", "b")
    assert depot.send(unfinished, "a", pack(files_of(TRAINING))).json["is_stored"]
    depot.fleet.kill()
    shutil.rmtree(depot.fleet.state)
    depot.fleet.start()
    wait_for(lambda: set(depot.history()) == {published, unfinished}, "both to be recovered")
    after = depot.outcome(published)
    for key in "name", "kind", "created_by", "bytes", "process_count":
        assert after[key] == before[key]
    assert "nodes may be missing" in depot.fleet.get(f"/profiles/{unfinished}/info")["warnings"][0]
    for capture in published, unfinished:
        depot.assert_holds(capture, TRAINING)
