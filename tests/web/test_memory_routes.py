"""The routes of the Memory view, against sums over a seeded list of blocks."""

import bisect
import collections
import itertools
import json
import math
import random
from fractions import Fraction
from typing import NamedTuple

import pytest

from serving import TRAINING, Server
from snapshots import HOSTILE, START_US, Device, write_snapshot

ROOT = "processes/0/memory"


class Case(NamedTuple):
    server: Server
    device: Device
    live: list  # bytes, by moment
    blocks: list  # as the routes number them

    def get(self, route, **parameters):
        return self.server.get(f"{ROOT}/{route}", **parameters)


def totals(items, moments):
    changes = [0] * (moments + 1)
    for item in items:
        changes[item.born] += item.bytes
        changes[min(item.freed, moments)] -= item.bytes
    return list(itertools.accumulate(changes))[:-1]


@pytest.fixture(scope="module")
def case(view, tmp_path_factory):
    path = tmp_path_factory.mktemp("memory") / "seeded.pickle"
    device, _ = write_snapshot(path, 12_000, failing=True)
    server = view(path)
    older = {block.address: block for block in device.blocks if not block.born}
    addresses = [server.get(f"{ROOT}/block", block=index)["address"] for index in range(len(older))]
    blocks = [older[int(address, 16)] for address in addresses] + device.blocks[len(older) :]
    # The listing of the segments is one more moment.
    return Case(server, device, totals(blocks, len(device.times_us) + 2), blocks)


def line_of(block):
    """A snapshot keeps no stack of a block that is older than its events and was freed."""
    return block.frames[1]["name"] if block.born or block.freed == math.inf else None


def name_of(site):
    return site["code"] and site["code"]["function"]


def test_each_device_has_its_peak_and_its_failures(case):
    first, second = case.server.get(ROOT)["heaps"]
    assert (first["device"], second["device"], first["blocks"]) == (0, 1, len(case.blocks))
    assert first["peak"]["moment"] == case.live.index(max(case.live))
    assert [first[key]["live_bytes"] for key in ("start", "peak", "end")] == [
        case.live[0],
        max(case.live),
        case.live[-1],
    ]
    (oom,) = first["ooms"]["rows"]
    assert (oom["moment"], oom["bytes"], oom["device_free_bytes"]) == (
        len(case.device.times_us),
        3 << 30,
        5 << 20,
    )
    assert [frame["function"] for frame in oom["stack"]] == ["linear", "spike", "main"]
    assert case.get("instant")["moment"] == oom["moment"]
    assert case.get("instant", heap=1) == second["peak"]


def views(case):
    draw = random.Random(1)
    times_ns = [(time_us - START_US) * 1000 for time_us in case.device.times_us]
    places = {"time": [*times_ns, times_ns[-1]], "order": range(1, len(case.live))}
    for axis, floor, part in itertools.product(places, ["zero", "steady"], [1.2, 0.3, 0.02, 0.0003]):
        length = int(places[axis][-1] * part)
        start = -length // 12 if part > 1 else draw.choice(places[axis]) - length // 2
        yield (
            places[axis],
            {
                "axis": axis,
                "floor": floor,
                "from": start,
                "to": start + length,
                "columns": draw.choice([7, 64, 301]),
                "rows": draw.choice([50, 380]),
            },
        )


def heights_of(band, columns):
    heights = [0] * columns
    for first, height, end in zip(*(band["heights"][at::2] for at in range(3)), strict=False):
        heights[first:end] = [height] * (end - first)
    return heights


def check_bands(case, places, asked, reply):
    columns, moments = asked["columns"], reply["moments"]
    step = Fraction(asked["to"] - asked["from"], columns)
    edges = [bisect.bisect_left(places, asked["from"] + step * column) for column in range(columns + 1)]
    reserved = totals(case.device.segments, len(case.live))
    for column, (first, last) in enumerate(itertools.pairwise(edges)):
        assert moments[column] == max(range(first, last + 1), key=case.live.__getitem__)
        assert reply["reserved"][column] == max(reserved[first : last + 1])
    assert reply["live"] == [case.live[moment] for moment in moments]
    assert reply["top_bytes"] >= max(reply["live"])

    pixel = (reply["top_bytes"] - reply["floor_bytes"]) / asked["rows"]
    own = {band["block"]: band for band in reply["bands"] if band["block"] is not None}
    names = {site["site"]: name_of(site) for site in reply["sites"]}
    merged = [band for band in reply["bands"] if band["block"] is None]
    named = {names[band["site"]] for band in merged if band["site"] is not None}
    changes, briefs, floor = collections.defaultdict(lambda: [0] * (columns + 1)), {}, 0
    for index, block in enumerate(case.blocks):
        first, end = bisect.bisect_left(moments, block.born), bisect.bisect_left(moments, block.freed)
        if block.born > edges[-1] or block.freed <= edges[0]:
            assert index not in own
        elif asked["floor"] == "steady" and block.born <= edges[0] and block.freed > edges[-1]:
            floor += block.bytes
        elif first == end:
            column = max(bisect.bisect_left(edges, block.born) - 1, 0)
            briefs[column] = max(briefs.get(column, 0), block.bytes)
        elif index in own:
            assert own[index]["heights"] == [first, block.bytes, end]
            assert names[own[index]["site"]] == line_of(block)
        else:
            is_notable = 8 * block.bytes >= asked["rows"] * pixel or (
                block.bytes >= pixel and 8 * (end - first) >= columns
            )
            assert not is_notable or asked.get("by") == "line"
            line = changes[line_of(block) if line_of(block) in named else "others"]
            line[first] += block.bytes
            line[end] -= block.bytes
    assert reply["floor_bytes"] == floor

    for line, expected in changes.items():
        bands = [heights_of(band, columns) for band in merged if names.get(band["site"], "others") == line]
        assert [*map(sum, zip(*bands, strict=True))] == [*itertools.accumulate(expected)][:-1]
    stacked = [heights_of(band, columns) for band in reply["bands"] if "base_bytes" not in band]
    assert [floor + sum(column) for column in zip([0] * columns, *stacked, strict=True)] == reply["live"]
    drawn = {band["heights"][0]: band["heights"][1] for band in own.values() if "base_bytes" in band}
    large = {column: size for column, size in briefs.items() if 32 * size >= asked["rows"] * pixel}
    assert drawn == ({} if asked.get("by") == "line" else large)
    return len(merged), len(drawn)


def test_bands_add_up_to_the_fullest_moment_of_each_column_and_hide_no_large_block(case):
    counts = [check_bands(case, places, asked, case.get("bands", **asked)) for places, asked in views(case)]
    assert all(map(sum, zip(*counts, strict=True))), "the views had no merged or no brief band"


def test_bands_by_line_hold_no_single_block(case):
    places, asked = next(views(case))
    asked["by"] = "line"
    reply = case.get("bands", **asked)
    check_bands(case, places, asked, reply)
    assert len(reply["bands"]) == 11


def test_a_leak_of_small_blocks_shows_and_so_do_the_chosen_block_and_line(case):
    leak = next(row for row in case.get("lines")["rows"] if name_of(row) == HOSTILE)
    index = next(index for index, block in enumerate(case.blocks) if line_of(block) == HOSTILE)
    assert HOSTILE in map(name_of, case.server.get(ROOT)["heaps"][0]["sites"])
    bands = case.get("bands", block=index)["bands"]
    found = [(band["block"], band["count"], band["shows"]) for band in bands if band["site"] == leak["site"]]
    assert found == [(None, leak["blocks"] - 1, True), (index, 1, True)]
    assert {band["site"] for band in case.get("bands", by="line", site=30)["bands"]} == {*range(10), 30, None}


def moments_of(case):
    return [0, *random.Random(2).sample(range(len(case.live)), 4), len(case.live) - 1]


def by_line(case, moment):
    lines = collections.defaultdict(list)
    for block in case.blocks:
        if block.lives_at(moment):
            lines[line_of(block)].append(block.bytes)
    return collections.defaultdict(
        lambda: (0, 0), {line: (sum(sizes), len(sizes)) for line, sizes in lines.items()}
    )


def flame_by_line(reply):
    """Every stack here is main, the line, and a library's function."""
    lines = {}
    for parent, frame, total, _ in reply["nodes"]:
        name = reply["frames"][frame]["function"]
        if name == "[no stack]" or (parent >= 0 and name != "linear"):
            lines[None if parent < 0 else name] = total
    assert sum(lines.values()) == reply["total_bytes"]
    return lines


def test_lines_and_stacks_at_an_instant(case):
    for at in moments_of(case):
        expected = by_line(case, at)
        rows = case.get("lines", at=at)["rows"]
        assert {name_of(row): (row["bytes"], row["blocks"]) for row in rows} == expected
        latest = {line_of(block): block.born for block in case.blocks if block.born and block.lives_at(at)}
        assert {name_of(row): row["latest"]["moment"] for row in rows if row["latest"]} == latest
        assert flame_by_line(case.get("flame", at=at)) == {line: size for line, (size, _) in expected.items()}


def test_the_difference_between_two_instants(case):
    for since, at in itertools.pairwise(moments_of(case)):
        before, after = by_line(case, since), by_line(case, at)
        changed = {
            line: (*before[line], *after[line]) for line in {*before, *after} if before[line] != after[line]
        }
        rows = case.get("lines", since=since, at=at)["rows"]
        keys = ("since_bytes", "since_blocks", "bytes", "blocks")
        assert {name_of(row): tuple(row[key] for key in keys) for row in rows} == changed
        grown = {line: sums[2] - sums[0] for line, sums in changed.items() if sums[2] > sums[0]}
        assert flame_by_line(case.get("flame", since=since, at=at)) == grown
        came = [
            block.bytes
            for block in case.blocks
            if block.lives_at(at) and not block.lives_at(since) and line_of(block) == name_of(rows[0])
        ]
        listed = case.get("blocks", since=since, at=at, site=rows[0]["site"])
        assert listed["count"] == len(came)
        assert [row["bytes"] for row in listed["rows"]] == sorted(came, reverse=True)[:200]


def test_a_block_has_its_life_and_stack(case):
    for index in random.Random(3).sample(range(100, len(case.blocks)), 20):
        block, reply = case.blocks[index], case.get("block", block=index)
        assert (reply["bytes"], reply["size_bytes"], reply["address"]) == (
            block.bytes,
            block.size,
            hex(block.address),
        )
        assert reply["born"]["time_ns"] == (case.device.times_us[block.born - 1] - START_US) * 1000
        assert (reply["born"]["moment"], reply["freed"]["moment"] if reply["freed"] else math.inf) == (
            block.born,
            block.freed,
        )
        assert [(frame["function"], frame["line"]) for frame in reply["stack"]] == [
            (frame["name"], frame["line"]) for frame in block.frames
        ]


def test_segments_and_their_map(case):
    for at in moments_of(case):
        live = sorted((block.address, block.size) for block in case.blocks if block.lives_at(at))
        expected = {}
        for segment in (segment for segment in case.device.segments if segment.lives_at(at)):
            start, end = segment.address, segment.address + segment.size
            inside = live[bisect.bisect(live, (start,)) : bisect.bisect(live, (end,))]
            bounds = [start, *(edge for address, size in inside for edge in (address, address + size)), end]
            gap = max(to - since for since, to in zip(bounds[::2], bounds[1::2], strict=True))
            expected[hex(start)] = (segment.size, sum(size for _, size in inside), len(inside), gap)
        reply = case.get("segments", at=at)
        keys = ("bytes", "used_bytes", "blocks", "largest_free_bytes")
        assert {row["address"]: tuple(row[key] for key in keys) for row in reply["rows"]} == expected
        assert reply["largest_free_bytes"] == max(row[3] for row in expected.values())
        assert reply["empty_bytes"] == sum(row[0] for row in expected.values() if not row[2])
        fullest = max(reply["rows"], key=lambda row: row["blocks"])
        one = case.get("segments", at=at, segment=fullest["segment"])
        for pieces, rows in (
            (reply["pieces"], expected.values()),
            (one["pieces"], [expected[fullest["address"]]]),
        ):
            assert [sum(piece[at] for piece in pieces) for at in range(3)] == [
                sum(row[at] for row in rows) for at in range(3)
            ]


@pytest.mark.parametrize(
    ("route", "parameters", "named"),
    [
        ("bands", {"from": 5, "to": 5}, "from"),
        ("bands", {"columns": 4097}, "columns"),
        ("bands", {"heap": 2}, "heap"),
        ("bands", {"site": 1000}, "site"),
        ("block", {"block": 10**9}, "block"),
        ("block", {}, "block"),
        ("lines", {"at": 10**9}, "at"),
        ("flame", {"since": -1}, "since"),
        ("segments", {"at": "x"}, "at"),
    ],
)
def test_a_wrong_parameter_is_named(case, route, parameters, named):
    assert named in case.server.refusal(f"{ROOT}/{route}", **parameters)


def test_the_widest_view_still_finds_the_peak(case):
    reply = case.get("bands", columns=4096, rows=4096, **{"from": -(2**53), "to": 2**53})
    assert max(reply["live"]) == max(case.live)


def test_steps_and_the_cards_use_lie_on_both_axes(view, gputap, tmp_path):
    def event(phase, name, time_us, **more):
        return {"ph": phase, "name": name, "ts": 1000 + time_us, "pid": 1, "tid": 1, **more}

    def allocation(number):
        totals = {"Total Allocated": 512 * number, "Total Reserved": 1 << 20}
        block = {"Device Type": 1, "Device Id": 0, "Addr": 512 * number, "Bytes": 512, **totals}
        return event("i", "[memory]", 50 * number - 25, cat="cpu_instant_event", args=block)

    events = [
        *(
            event("X", f"ProfilerStep#{step}", 100 * step, dur=100, cat="user_annotation")
            for step in range(2)
        ),
        event("X", "gemm", 10, dur=5, cat="kernel", args={"device": 0, "stream": 7}),
        *map(allocation, range(1, 5)),
        *(
            event("C", "gpu.memory_used_bytes", time_us, args={"GPU-a": used, "GPU-b": 99})
            for time_us, used in [(60, 7), (110, 9), (120, 8)]
        ),
    ]
    trace, profile = tmp_path / "trace.json", tmp_path / "profile"
    trace.write_text(
        json.dumps({"deviceProperties": [{"id": 0, "totalGlobalMem": 1 << 30}], "traceEvents": events})
    )
    gputap.run("import", trace, "-o", profile)
    # Only a capture knows which card a device is.
    manifest = json.loads((profile / "manifest.json").read_text())
    manifest["processes"][0]["devices"][0]["uuid"] = "GPU-a"
    (profile / "manifest.json").write_text(json.dumps(manifest))

    server = view(profile)
    (heap,) = server.get(ROOT)["heaps"]
    assert (heap["capacity_bytes"], heap["peak"]["step"]) == (1 << 30, 1)
    timed = server.get(f"{ROOT}/bands", columns=200, **{"from": 0, "to": 200_000})
    assert timed["steps"] == [[0, 0], [100_000, 1], [200_000, None]]
    assert [timed["device"][column] for column in (59, 60, 109, 110, 120, 121)] == [None, 7, 7, 9, 9, 8]
    ordered = server.get(f"{ROOT}/bands", axis="order", columns=50, **{"from": 0, "to": 5})
    assert ordered["steps"] == [[1, 0], [3, 1], [5, None]]
    assert ordered["device"][15::10] == [None, 7, 8, 8]


def test_a_process_without_memory_events_has_no_heap(view):
    server = view(TRAINING)
    assert server.get(ROOT) == {"heaps": []}
    assert "no memory events" in server.refusal(f"{ROOT}/bands", status=404)
