"""A pickle is data: nothing in it runs, and none takes much time or memory."""

import collections
import os
import pickle
import random

import pytest

import allocator_scenes as scenes
from allocator import Allocator


class Command:
    def __init__(self, text):
        self.text = text

    def __reduce__(self):
        return os.system, (self.text,)


@pytest.fixture
def refusal(gputap, tmp_path):
    def refuse(content):
        (tmp_path / "a.pickle").write_bytes(content)
        return gputap.run("report", tmp_path / "a.pickle", status=1).stderr

    return refuse


@pytest.mark.parametrize("protocol", [2, 5])
def test_code_is_refused_and_never_run(refusal, tmp_path, protocol):
    content = pickle.dumps({"segments": [], "x": Command(f"touch {tmp_path}/ran")}, protocol)
    assert "never runs code" in refusal(content)
    assert not (tmp_path / "ran").exists()


def shared_lists():
    segment = {"address": 0, "total_size": 512, "blocks": [{"size": 0, "state": "inactive"}] * 20_000}
    return pickle.dumps({"segments": [segment] * 20_000})


def vast_blocks():
    events = [{"action": "alloc", "addr": 512 * number, "size": 2**46} for number in range(1, 2**14 + 2)]
    return pickle.dumps({"segments": [], "device_traces": [events]})


REFUSED = {
    "class": (pickle.dumps(collections.OrderedDict(segments=[])), "never runs code"),
    "other data": (pickle.dumps({"weights": [1.5]}), "no memory snapshot"),
    "protocol 0": (pickle.dumps({"segments": []}, 0), "protocol 0 or 1"),
    "protocol 1": (pickle.dumps({"segments": [], "device_traces": []}, 1), "protocol 0 or 1"),
    "cut": (pickle.dumps(Allocator().snapshot())[:-9], "truncated"),
    "huge text": (b"\x80\x04\x8d" + b"\xff" * 8 + b"abc", "truncated"),
    "deep": (b"\x80\x02" + b"(" * 100_000, "nested more than 64"),
    "huge memo": (b"\x80\x02Nr\xff\xff\xff\xff.", "more than 8 times"),
    "many values": (b"\x80\x02" + b"]" * 3_000_000, "more than 8 times"),
    "unsaved memo": (b"\x80\x02h\x07.", "never saved"),
    "shared lists": (shared_lists(), "repeats its lists"),
    "vast blocks": (vast_blocks(), "more than 1 EiB"),
    "many devices": (pickle.dumps({"segments": [], "device_traces": [[]] * 300}), "more than 256 devices"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_refusal_names_its_cause(refusal, case):
    content, cause = REFUSED[case]
    assert cause in refusal(content)


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_any_plain_data_may_stand_beside_the_snapshot(report_on, protocol):
    heap = Allocator()
    heap.next_address = 2**64 - 2**30
    heap.malloc(700, [{"filename": "/job/é\x1b\udc80.py", "line": 3, "name": "<b>"}])
    doubling, loop = [], []
    loop.append(loop)
    for _ in range(40):
        doubling = [doubling, doubling]
    extras = [doubling, loop, -(2**70), -3, 1.5, None, (), (1,), (1, 2, 3), (1, 2, 3, 4), list(range(2500))]
    extras += [b"\0", {1}, frozenset({2})] * (protocol >= 4) + [bytearray(b"x")] * (protocol == 5)
    (device,) = report_on({"extras": extras, **heap.snapshot()}, protocol).only["memory"]["devices"]
    assert (device["requested_bytes"], device["end"]["largest_free_bytes"]) == (700, 2**21 - 1024)
    assert device["end"]["lines"][0]["source"]["file"] == "/job/é\x1b\ufffd\ufffd\ufffd.py"


def test_snapshots_with_wrong_values_still_give_a_report(gputap, tmp_path):
    chance, folder = random.Random(6), tmp_path / "damaged"
    folder.mkdir()
    heaps = [scenes.fragmenting(), scenes.leaking(steps=6, layers=1, marks=True, expandable=True)]
    for number in range(150):
        snapshot = heaps[number % 2].snapshot()
        parts = snapshot["device_traces"][0] + snapshot["segments"]
        for part in chance.sample(parts + [b for s in snapshot["segments"] for b in s["blocks"]], 12):
            key, other = chance.choice(list(part)), chance.choice(parts)
            part[key] = chance.choice(
                [other.get(key), other.get(key), None, -1, 2**46, 2**64 - 1, "alloc", parts]
            )
        (folder / f"{number}.pickle").write_bytes(pickle.dumps(snapshot, 2 + number % 4))
    assert len(gputap.report(folder)["processes"]) == 150
    assert "GPU memory by process" in gputap.run("report", folder).stdout
