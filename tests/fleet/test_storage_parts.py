"""What the server takes as a part, and what it makes of several."""

import json
import tarfile

import pytest

from parts import PIECE_BYTES, TRAINING, depot_in, files_of, make_part, pack, sha256, unpack
from relay import Relay
from support.gputap import finish
from support.waiting import wait_for

FILES = files_of(TRAINING)
WHOLE = pack(FILES)
NAMES = "names/process=0/part-00000.parquet"


@pytest.fixture(scope="module")
def depot(tmp_path_factory):
    limits = "--max-part-bytes", "8M", "--max-capture-bytes", "12M"
    with depot_in(tmp_path_factory.mktemp("depot"), *limits) as depot:
        yield depot


@pytest.fixture
def capture(depot):
    """It waits for a and b."""
    capture = depot.begin("a", "b")
    yield capture
    depot.fleet.ask(f"/captures/{capture}/cancel", method="POST")
    depot.outcome(capture)


def test_parts_join_by_rank_with_their_clocks_apart_and_a_missing_node_named(depot, gputap, tmp_path):
    host = json.loads(FILES["manifest.json"])["hosts"][0]
    later = {**host, "anchor_realtime_ns": host["anchor_realtime_ns"] + 5000}
    second = make_part(tmp_path / "a", 1, hosts=[later], warnings=["on both", "on one"])
    first = make_part(tmp_path / "b", 0, warnings=["on both"])
    capture = depot.begin("a", "b", "c")
    for instance, folder in ("a", second), ("b", first):
        finish(depot.start_sending(capture, instance, folder))
    assert depot.put(capture, "c", 0, b"x").status == 400
    assert depot.announce(capture, "c", WHOLE).status == depot.put(capture, "c", 0, WHOLE[:9]).status == 200
    assert depot.fleet.ask(f"/profiles/{capture}/info").status == 404
    depot.fail(capture, "c")
    depot.assert_holds(capture, first, second)
    assert depot.files(f"captures/{capture}") == ["part-1.tar", "part-2.tar", "record.json"]
    assert depot.files("incoming") == []

    info = depot.fleet.get(f"/profiles/{capture}/info")
    ranks = info["processes"]
    assert [(p["rank"], p["host"]) for p in ranks] == [(0, f"{host['name']} (b)"), (1, f"{host['name']} (a)")]
    assert ranks[1]["start_ns"] - ranks[0]["start_ns"] == 5000
    assert "node c is missing" in info["warnings"][0] and "it melted" in info["warnings"][0]
    assert info["warnings"][1:] == ["a and 1 more: on both", "a: on one"]

    depot.fetch(capture, tmp_path / "fetched")
    joined = gputap.report(tmp_path / "fetched")["processes"]
    assert [process["gpu_time"] for process in joined] == [gputap.report(TRAINING).only["gpu_time"]] * 2
    assert "not an empty folder" in depot.fetch(capture, tmp_path / "fetched", status=1).stderr
    assert "never stored" in depot.fetch("0" * 32, tmp_path / "none", status=1).stderr
    assert not list(tmp_path.glob("none*"))


def test_a_stored_part_is_a_plain_archive_and_is_acknowledged_again(depot, tmp_path):
    capture = depot.begin("a")
    for _ in range(2):
        finish(depot.start_sending(capture, "a", TRAINING))
        depot.outcome(capture)
    assert unpack((depot.fleet.state / f"captures/{capture}/part-1.tar").read_bytes()) == FILES
    assert depot.announce(capture, "a", b"another").status == 409


def test_only_a_node_that_the_capture_names_can_send_and_only_for_itself(depot, capture):
    for name, instance in (capture, "c"), ("0" * 32, "a"), ("..", "a"), ("%2e%2e%2fx", "a"):
        assert depot.announce(name, instance, WHOLE).status in (404, 409)
        assert depot.put(name, instance, 0, WHOLE).status in (404, 409)
    assert depot.announce(capture, "first", WHOLE).status == 403
    assert "no such capture waits" in finish(depot.start_sending(capture, "c", TRAINING), 1).stderr
    depot.announce(capture, "a", WHOLE)
    assert depot.put(capture, "a", 0, WHOLE[:100]).json["received_bytes"] == 100
    assert depot.announce(capture, "b", WHOLE).json["received_bytes"] == 0
    depot.cancel(capture)
    assert depot.put(capture, "a", 100, WHOLE[100:]).status == 409
    wait_for(lambda: not depot.files("incoming"), "the piece to be removed")


def special(name, kind, target=""):
    info = tarfile.TarInfo(name)
    info.type, info.linkname = kind, target
    return pack(FILES, info)


def with_manifest(**top):
    return pack(
        {**FILES, "manifest.json": json.dumps({**json.loads(FILES["manifest.json"]), **top}).encode()}
    )


def test_an_archive_that_is_not_exactly_a_profile_is_refused_and_leaves_nothing(depot, capture, tmp_path):
    odd_names = [
        "../../../escaped",
        f"{tmp_path}/escaped"[-99:],
        "names/../../escaped",
        "names/process=0/../../../part-00000.parquet",
        "names/process=00/part-00000.parquet",
        "names/process=-1/part-00000.parquet",
        "/process=0/part-00000.parquet",
        "./manifest.json",
        "x" * 90 + "/" + NAMES,
    ]
    cases = [
        *((pack({**FILES, name: b"x"}), "no plain file") for name in odd_names),
        *(
            (special("flows/process=0/part-00000.parquet", kind, "../../tokens"), "no plain file")
            for kind in (tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.FIFOTYPE, tarfile.DIRTYPE)
        ),
        (special(NAMES, tarfile.REGTYPE), "a file twice"),
        (pack({**FILES, "names/process=1/part-00000.parquet": b"x"}), "does not list"),
        (pack({**FILES, NAMES: FILES[NAMES][:-1]}), "bytes instead of"),
        (pack({**FILES, NAMES: FILES[NAMES][::-1]}), "its bytes have changed"),
        (pack({name: FILES[name] for name in FILES if name != NAMES}), f"cannot read {NAMES}"),
        (pack({NAMES: FILES[NAMES]}), "cannot read manifest.json"),
        (pack({**FILES, "manifest.json": b"{"}), "damaged at line"),
        (with_manifest(format=2), "install a newer gputap"),
        (with_manifest(processes=[]), "has no process"),
        (with_manifest(processes=[{}] * 65537), '"processes" has a wrong value'),
        (with_manifest(state="converting"), "unfinished"),
        (WHOLE[: len(WHOLE) // 2], "cut short"),
        (b"x" * 1024, "a header is damaged"),
    ]
    for content, cause in cases:
        reply = depot.send(capture, "a", content)
        assert reply.status == 400 and cause in reply.json["error"], (cause, reply.body)
    assert depot.files("incoming") == depot.files(f"captures/{capture}") == []
    assert not list(depot.fleet.state.glob(f"cache/*/{capture}.parts/*"))
    assert not list(depot.fleet.folder.rglob("escaped"))


def test_a_table_of_a_newer_release_is_kept_in_the_store_and_not_unpacked(depot):
    capture = depot.begin("a")
    content = pack({"new_table/process=0/part-00000.parquet": b"x", **FILES})
    assert depot.send(capture, "a", content).status == 200
    depot.assert_holds(capture, TRAINING)
    assert (depot.fleet.state / f"captures/{capture}/part-1.tar").read_bytes() == content


def test_sizes_are_refused_before_a_byte_is_sent(depot, capture):
    reply = depot.announce(capture, "a", bytes((8 << 20) + 1))
    assert reply.status == 413 and "--max-part-bytes" in reply.json["error"]
    assert depot.announce(capture, "a", bytes(8 << 20)).status == 200
    reply = depot.announce(capture, "b", bytes((4 << 20) + 1))
    assert reply.status == 413 and "--max-capture-bytes" in reply.json["error"]
    assert depot.announce(capture, "b", b"four").status == 200
    assert depot.put(capture, "b", 0, b"four!").status == 413


def test_pieces_count_only_in_order_and_the_whole_has_a_checksum_too(depot, capture):
    depot.announce(capture, "a", WHOLE)
    for offset, received in (0, 10), (0, 10), (20, 10), (10, 20):
        reply = depot.put(capture, "a", offset, WHOLE[offset : offset + 10])
        assert reply.json["received_bytes"] == received
    assert depot.put(capture, "a", 20, b"wrong", digest=sha256(b"right")).status == 422
    assert depot.put(capture, "a", 20, b"wrong").json["received_bytes"] == 25
    assert depot.send(capture, "a", WHOLE).status == 422
    assert depot.announce(capture, "a", WHOLE).json["received_bytes"] == 0
    assert depot.send(capture, "a", WHOLE).json["is_stored"]


@pytest.mark.parametrize("fault", ["cut", "damage"])
def test_a_fault_of_the_network_costs_one_piece(depot, tmp_path, fault):
    folder = make_part(tmp_path / "part", 0, padding=10 * PIECE_BYTES)
    capture = depot.begin("a")
    with Relay(depot.fleet.port) as relay:

        def damage_once(data):
            if relay.sent_bytes < 6.5 * PIECE_BYTES or len(data) < 1000 or b"HTTP" in data:
                return data
            relay.mend()
            return data[:-1] + bytes([data[-1] ^ 1])

        relay.meddle = damage_once
        if fault == "cut":
            relay.cut_from(lambda _: relay.sent_bytes > 6.5 * PIECE_BYTES)
        sender = depot.start_sending(capture, "a", folder, relay.port)
        cause = "no answer" if fault == "cut" else "does not match its SHA-256"
        sender.wait_until(lambda: cause in sender.stderr, "it met the fault")
        relay.mend()
        finish(sender)
    size = depot.outcome(capture)["bytes"]
    assert size < relay.sent_bytes < size + 1.1 * PIECE_BYTES
    depot.assert_holds(capture, folder)


def test_an_agent_that_sends_too_fast_is_slowed_and_another_is_not(tmp_path):
    with depot_in(tmp_path, "--agent-bytes-per-second", "100K") as depot:
        capture = depot.begin("a", "b")
        content = bytes(2 << 20)
        assert depot.announce(capture, "b", content).json["piece_bytes"] == 100 << 10
        assert depot.put(capture, "b", 0, content[:-1]).status == 200
        reply = depot.put(capture, "b", len(content) - 1, b"\0")
        assert (reply.status, reply.headers["Retry-After"]) == (429, "1")
        finish(depot.start_sending(capture, "a", make_part(tmp_path / "part", 0, padding=150_000)))
