"""Profiles in a folder: through kills, a full disk, deletion and retention."""

import contextlib
import itertools
import re
import shutil
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import pytest

from parts import PIECE_BYTES, TRAINING, depot_in, files_of, make_part, pack, token_of
from relay import Relay
from support.gputap import finish
from support.paths import needs_root
from support.waiting import wait_for


@pytest.fixture
def depot(tmp_path):
    with depot_in(tmp_path) as depot:
        yield depot


def restart(fleet, *more_arguments):
    fleet.kill()
    fleet.arguments += more_arguments
    fleet.start()


def change_catalogue(fleet, sql, *values):
    (path,) = fleet.state.glob("*.sqlite")
    with contextlib.closing(sqlite3.connect(path)) as catalogue, catalogue:
        catalogue.execute(sql, values)


def test_an_upload_goes_on_after_either_side_is_killed(depot, tmp_path):
    first, second = make_part(tmp_path / "a", 0), make_part(tmp_path / "b", 1, padding=10 * PIECE_BYTES)
    capture = depot.begin("a", "b")
    finish(depot.start_sending(capture, "a", first))
    with Relay(depot.fleet.port) as relay:
        is_cut = relay.cut_from(lambda _: relay.sent_bytes > 3.5 * PIECE_BYTES)
        sender = depot.start_sending(capture, "b", second, relay.port)
        wait_for(is_cut.is_set, "three pieces")
        sender.end()
        is_cut = relay.cut_from(lambda _: relay.sent_bytes > 7 * PIECE_BYTES)
        sender = depot.start_sending(capture, "b", second, relay.port)
        wait_for(is_cut.is_set, "three more")
        restart(depot.fleet)
        assert depot.fleet.ask(f"/profiles/{capture}/info").status == 404
        relay.mend()
        finish(sender)
    assert relay.sent_bytes < len(pack(files_of(second))) + 2 * PIECE_BYTES
    depot.assert_holds(capture, first, second)
    wait_for(lambda: len(list((depot.fleet.state / "cache").iterdir())) == 1, "the old cache to go")


def test_a_kill_at_any_time_after_the_acknowledgement_loses_nothing(depot):
    for delay_s in 0, 0.001, 0.002, 0.004, 0.008, 0.016:
        capture = depot.begin("a")
        assert depot.send(capture, "a", pack(files_of(TRAINING))).json["is_stored"]
        time.sleep(delay_s)
        restart(depot.fleet)
        assert depot.fleet.ask(f"/profiles/{capture}/processes/0/report").status in (200, 404)
        depot.assert_holds(capture, TRAINING)


def test_deleting_removes_every_file_even_across_a_kill(depot):
    kept, opened, other = (depot.store(TRAINING) for _ in range(3))
    depot.fleet.get(f"/profiles/{opened}/info")
    for capture in opened, other:
        depot.fleet.get(f"/captures/{capture}", method="DELETE")
        assert depot.fleet.ask(f"/profiles/{capture}/info").status == 404
    restart(depot.fleet)
    captures = depot.fleet.state / "captures"
    wait_for(lambda: [path.name for path in captures.iterdir()] == [kept], "the objects to go")
    assert depot.history() == [kept]
    size = (captures / kept / "part-1.tar").stat().st_size
    totals = {"kind": "folder", "profile_count": 1, "bytes": size, "keep_days": None, "keep_bytes": None}
    assert depot.fleet.get("/storage") == totals
    assert depot.fleet.measure("gputap_stored_bytes") == size


def test_retention_takes_the_oldest_by_age_and_by_size_but_never_the_newest_by_size(depot):
    captures = [depot.store(TRAINING) for _ in range(4)]
    size = depot.outcome(captures[0])["bytes"]
    for capture, hours in (captures[0], 49), (captures[1], 47):
        sql = "UPDATE profiles SET published_s = published_s - ? WHERE id = ?"
        change_catalogue(depot.fleet, sql, hours * 3600, capture)

    def await_only(kept):
        folder = depot.fleet.state / "captures"
        wait_for(lambda: {path.name for path in folder.glob("?" * 32)} == set(kept), "the others to go")
        assert set(depot.history()) == set(kept)

    restart(depot.fleet, "--keep-days", "2")
    await_only(captures[1:])
    restart(depot.fleet, "--keep-bytes", 2 * size)
    await_only(captures[2:])
    restart(depot.fleet, "--keep-bytes", "1")
    await_only([depot.store(TRAINING)])
    expired = [e["details"] for e in depot.fleet.get("/audit")["entries"] if e["action"] == "capture.expire"]
    assert [entry["reason"] for entry in expired] == ["keep-bytes"] * 3 + ["keep-days"]


def test_the_cache_keeps_to_its_size_and_a_changed_object_is_not_shown(tmp_path):
    with depot_in(tmp_path, "--cache-bytes", "1") as depot:
        first, second, third = (depot.store(TRAINING) for _ in range(3))
        # The others, and what joining has left, are removed in the background.
        wait_for(lambda: depot.files("cache").count("manifest.json") == 1, "only one profile to be unpacked")
        assert next(depot.fleet.state.glob(f"cache/*/{third}/manifest.json"))
        depot.assert_holds(first, TRAINING)
        changed = depot.fleet.state / f"captures/{second}/part-1.tar"
        changed.write_bytes(changed.read_bytes().replace(b"python", b"pythoN"))
        assert "has changed in the store" in depot.fleet.refusal(f"/profiles/{second}/info", 500)
        depot.assert_holds(third, TRAINING)
        assert depot.fleet.get(f"/profiles/{first}/processes/0/report")["gpu_events"]


def test_a_cache_that_was_emptied_by_hand_is_filled_again(depot):
    capture = depot.store(TRAINING)
    (depot.fleet.state / "cache").rename(depot.fleet.state / "elsewhere")
    depot.assert_holds(capture, TRAINING)


def test_leftovers_go_at_the_start_and_strange_files_stay(depot):
    capture = depot.store(TRAINING)
    state = depot.fleet.state
    leftovers = [
        state / "captures/gputap-drafts/1",
        state / f"incoming/{capture}/2",
        state / "cache/old/file",
    ]
    strange = [state / "captures/drafts/1", state / f"captures/{'f' * 32}/part-1.tar"]
    depot.fleet.kill()
    for path in leftovers + strange:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("x")
    depot.fleet.start()
    depot.fleet.child.wait_until(lambda: "cannot be recovered" in depot.fleet.child.stderr, "it saw the junk")
    wait_for(lambda: not any(path.exists() for path in leftovers), "the leftovers to go")
    assert all(path.exists() for path in strange)
    assert depot.history() == [capture]


def test_an_agent_that_is_given_the_servers_folder_leaves_the_profiles(depot):
    capture, fleet = depot.store(TRAINING), depot.fleet
    left_over = fleet.state / "agent-captures" / ("0" * 32)
    left_over.mkdir(parents=True)
    agent = fleet.start_agent("b", "--state", fleet.state, token=token_of("b"))
    agent.wait_until(lambda: not left_over.exists(), "it had cleared its folder")
    restart(fleet)
    depot.assert_holds(capture, TRAINING)


@pytest.mark.parametrize("senders_before", ["", "a"])
def test_a_backup_from_the_midst_of_a_capture_does_not_undo_its_profile(depot, tmp_path, senders_before):
    fleet, parts = depot.fleet, {name: make_part(tmp_path / name, rank) for rank, name in enumerate("ab")}
    capture = depot.begin(*parts)
    for name in senders_before:
        depot.send(capture, name, pack(files_of(parts[name])))
    with contextlib.closing(sqlite3.connect(fleet.state / "catalogue.sqlite")) as catalogue:
        catalogue.execute("VACUUM INTO ?", [str(tmp_path / "backup")])
    for name, folder in parts.items():
        depot.send(capture, name, pack(files_of(folder)))
    depot.assert_holds(capture, *parts.values())
    fleet.stop()
    shutil.copyfile(tmp_path / "backup", fleet.state / "catalogue.sqlite")
    # The nodes have long dropped the order, and never answer to it.
    change_catalogue(fleet, "UPDATE captures SET node_timeout_ms = 1000")
    fleet.start()
    wait_for(lambda: depot.history() == [capture], "the capture to be listed")
    depot.assert_holds(capture, *parts.values())


class SmallDisk:
    """A tmpfs at `path`, in the mount namespace of the process `holder`, which `wrapper` enters."""

    def __init__(self, holder, path, size):
        path.mkdir()
        self.wrapper = "nsenter", "--mount", "--target", str(holder)
        self.outside = Path(f"/proc/{holder}/root{path}")
        options = f"size={size},nr_inodes=1000"
        subprocess.run([*self.wrapper, "mount", "-t", "tmpfs", "-o", options, "none", path], check=True)

    def fill(self, with_bytes=True):
        """Without bytes it is full of empty files, so that the catalogue can still grow."""
        (self.outside / "filler").mkdir()
        with pytest.raises(OSError, match="No space"):
            for number in itertools.count():
                (self.outside / f"filler/{number}").write_bytes(bytes(with_bytes << 20))

    def free(self):
        shutil.rmtree(self.outside / "filler")


@pytest.fixture
def holder(start_job):
    return start_job("unshare", "--mount", "sh", "-c", "echo ready; exec cat").pid


@needs_root
@pytest.mark.parametrize("full", ["state", "data"])
def test_a_full_disk_on_the_server_delays_a_capture_at_each_stage(holder, tmp_path, full):
    disk = SmallDisk(holder, tmp_path / full, "32m")
    first, second = make_part(tmp_path / "a", 0, padding=4 * PIECE_BYTES), make_part(tmp_path / "b", 1)
    with depot_in(tmp_path, "--data", tmp_path / "data", wrapper=disk.wrapper) as depot:
        earlier = depot.store(TRAINING)
        capture = depot.begin("a", "b", "c")

        def delay():
            return depot.fleet.get(f"/captures/{capture}")["error"]

        with Relay(depot.fleet.port) as relay:
            is_cut = relay.cut_from(lambda _: relay.sent_bytes > 2.5 * PIECE_BYTES)
            senders = [depot.start_sending(capture, "a", first, relay.port)]
            wait_for(is_cut.is_set, "two pieces")
            disk.fill()
            relay.mend()
            senders.append(depot.start_sending(capture, "b", second))
            for sender in senders:
                sender.wait_until(
                    lambda s=sender: "No space" in s.stderr or "no room" in s.stderr, "it waited"
                )
            assert re.search("space|room", wait_for(delay, "the capture to say why it waits"))
            disk.free()
            for sender in senders:
                finish(sender)
        assert delay() is None
        disk.fill(with_bytes=False)
        failures = depot.fleet.measure("gputap_storage_failures_total")
        depot.fail(capture, "c")
        wait_for(delay, "publishing to fail")
        assert depot.fleet.measure("gputap_storage_failures_total") > failures
        assert depot.fleet.ask(f"/profiles/{capture}/info").status == 404
        disk.free()
        depot.assert_holds(capture, first, second)
        depot.assert_holds(earlier, TRAINING)


@needs_root
def test_a_node_whose_disk_is_full_still_sends_its_part(depot, holder, tmp_path):
    disk = SmallDisk(holder, tmp_path / "node", "4m")
    make_part(disk.outside / "part", 0)
    disk.fill()
    capture = depot.begin("a")
    wrapper = *disk.wrapper, "env", "-C", tmp_path / "node", f"TMPDIR={tmp_path}/node"
    finish(depot.start_sending(capture, "a", "part", wrapper=wrapper))
    depot.assert_holds(capture, TRAINING)


@needs_root
def test_an_agent_whose_disk_is_full_says_so_spares_the_job_and_records_once_there_is_room(
    depot, inside, start_job
):
    fleet = depot.fleet
    disk = SmallDisk(inside[inside.index("--target") + 1], fleet.folder / "agent-a", "64m")
    script = "import os\nprint('ready', os.getpid(), flush=True)\nwhile True: print(input(), flush=True)"
    job = start_job(*inside, sys.executable, "-c", script)
    fleet.start_agent("a", token=token_of("a"), wrapper=inside)
    wait_for(lambda: any(node["is_connected"] for node in fleet.get("/nodes")["nodes"]), "the agent")

    def record():
        targets = [{"instance": "a", "pids": [int(job.wait_for_line("ready"))]}]
        body = {"targets": targets, "settings": {"sources": ["python"], "duration_ms": 100}}
        return depot.outcome(fleet.get("/captures", method="POST", body=body)["id"])

    disk.fill()
    failed = record()
    assert failed["state"] == "failed" and re.search("space|room|disk", failed["error"]), failed
    assert job.ask("still here", "still") == "here"
    disk.free()
    assert record()["state"] == "done"
