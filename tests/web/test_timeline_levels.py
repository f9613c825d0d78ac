"""Tiles, totals and searches equal a recomputation from SQL, on a trace of several blocks."""

import json
import random
import shutil

import pytest

from support.traces import ORIGIN_US
from timelines import Recomputed, get_tile, items_of, listed_tracks, run_gputap, select

pytestmark = pytest.mark.soak

KERNELS, OPERATORS = 132_000, 67_000
NAMES = [f"kernel_{i}" for i in range(12)] + ["ncclDevKernel_AllReduce"]
RARE_AT = 70_000


def write_trace(path, seed):
    """Whole microseconds, so that many events start together, in bursts with long pauses and long events."""
    dice = random.Random(seed)
    lines = []

    def add(category, name, start, duration, tid, args=""):
        lines.append(
            f'{{"ph":"X","cat":"{category}","name":"{name}","pid":1,"tid":{tid},'
            f'"ts":{ORIGIN_US + start},"dur":{duration},"args":{{{args}}}}}'
        )

    now = 0
    for i in range(KERNELS):
        now += dice.choice((0, 0, 3, 9)) if dice.random() > 1e-4 else 40_000
        duration = dice.randrange(6) if dice.random() > 1e-3 else dice.randrange(30_000)
        stream = dice.choice((7, 7, 9))
        category, name = ("kernel", dice.choice(NAMES)) if i % 16 else ("gpu_memcpy", "Memcpy HtoD")
        if i == RARE_AT:
            category, name, duration, stream = "kernel", "seldom", 0, 7
        add(category, name, now, duration, stream, f'"device":0,"stream":{stream}')
    add("cpu_op", "whole", 0, now, 1)
    for i in range(OPERATORS // 2):
        start = i * (now // (OPERATORS // 2))
        add("cpu_op", f"inner_{i % 5}", start, dice.randrange(4), 1)
        add("cpu_op", f"outer_{i % 3}", start, 5 if dice.random() > 1e-3 else 20_000, 1)
    for i in range(3000):
        value = f'{{"used":{dice.randrange(-99, 99)}}}'
        lines.append(f'{{"ph":"C","name":"memory","pid":1,"ts":{ORIGIN_US + i * 300},"args":{value}}}')
    path.write_text(f'{{"traceEvents":[{",".join(lines)}]}}')


@pytest.fixture(scope="module")
def profile(tmp_path_factory):
    folder = tmp_path_factory.mktemp("levels")
    write_trace(folder / "trace.json", seed=5)
    run_gputap("import", folder / "trace.json", "-o", folder / "profile")
    return folder / "profile"


@pytest.fixture(scope="module")
def plain(view, profile):
    return Recomputed(view(profile), profile)


def edited_copy(profile, folder, edit):
    shutil.copytree(profile, folder)
    manifest = json.loads((folder / "manifest.json").read_text())
    edit(manifest["processes"][0]["tables"])
    (folder / "manifest.json").write_text(json.dumps(manifest))
    return folder


def block_edges_ns(plain):
    return [event.start_ns for event in plain.events if event.event and event.event % 65536 == 0]


def test_tiles_equal_the_recomputation_at_fine_and_coarse_levels(plain):
    dice = random.Random(1)
    edges = block_edges_ns(plain)
    assert len(edges) == 3
    for level in (*range(0, 16, 2), 17, 19, 21):
        time_ns = edges[level % 3] if level % 4 else dice.choice(plain.events).start_ns
        assert plain.check_tile(level, time_ns) > 0


def test_a_tile_is_as_small_as_its_buckets(plain):
    tile = get_tile(plain.server, plain.tracks, 23, 0)
    assert tile["end_ns"] > plain.timeline["end_ns"]
    rows = [row for track in tile["tracks"] for row in track["rows"]]
    assert sum(sum(row["count"]) for row in rows) == len(plain.events)
    assert max(len(row["count"]) for row in rows) <= 2 * 512


def test_levels_are_stored_and_a_profile_without_them_gives_the_same(view, plain, profile, tmp_path):
    def forget(tables):
        for name in ("zoom_tracks", "zoom_names", "zoom_pages", "zoom_slices"):
            assert tables.pop(name)["rows"] > 0
            shutil.rmtree(tmp_path / "old" / name)

    old = view(edited_copy(profile, tmp_path / "old", forget))
    tracks = listed_tracks(plain.server)
    assert listed_tracks(old) == tracks
    for level in range(0, 44, 7):
        time_ns = block_edges_ns(plain)[0]
        assert get_tile(old, tracks, level, time_ns) == get_tile(plain.server, tracks, level, time_ns)
    assert old.get("timeline/search", text="_1") == plain.server.get("timeline/search", text="_1")


def damage(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 0xFF
    path.write_bytes(data)


def test_an_overview_reads_no_events_and_a_damaged_block_is_an_error(view, plain, profile, tmp_path):
    shutil.copytree(profile, tmp_path / "copy")
    damage(tmp_path / "copy/gpu_events/process=0/part-00000.parquet")
    server = view(tmp_path / "copy")
    assert get_tile(server, ["0.gpu"], 22, 0) == get_tile(plain.server, ["0.gpu"], 22, 0)
    assert "gpu_events/process=0 is damaged" in server.refusal(
        "timeline/tile", 500, level=4, index=0, tracks="0.gpu"
    )


def test_a_report_reads_no_zoom_table_and_a_damaged_one_is_an_error(view, profile, tmp_path):
    shutil.copytree(profile, tmp_path / "copy")
    for part in (tmp_path / "copy").glob("zoom_*/*/*.parquet"):
        damage(part)
    reports = (
        json.loads(run_gputap("report", "--json", path))["processes"] for path in (profile, tmp_path / "copy")
    )
    assert next(reports) == next(reports)
    assert "zoom_tracks/process=0 is damaged" in view(tmp_path / "copy").refusal(
        "timeline/tracks", 500, process=0
    )


def test_a_rare_event_shows_at_every_level(plain):
    (seldom,) = (event for event in plain.events if event.name == "seldom")
    for level in range(44):
        tile = get_tile(plain.server, [seldom.track, "0.gpu", "0.stream.0.9"], level, seldom.start_ns)
        found = [
            [
                (tile["names"][rare["name"]], tile["start_ns"] + rare["offset_ns"], rare["event"])
                for rare in track["rare"]
            ]
            for track in tile["tracks"]
        ]
        assert found == [[("seldom", seldom.start_ns, seldom.event)]] * 2 + [[]]


def test_a_long_event_shows_far_from_its_start(plain):
    tile = get_tile(plain.server, ["0.operators.1"], 3, plain.timeline["end_ns"] * 9 // 10)
    assert items_of(tile, tile["tracks"][0])[0].name == "whole"


def test_counters_keep_their_extremes_and_the_value_before(plain, profile):
    values = select(profile, f"SELECT time_ns - {plain.origin_ns} AS time_ns, value FROM counters")
    ((track, listed),) = (item for item in listed_tracks(plain.server).items() if "counter" in item[0])
    assert (listed["label"], listed["min"], listed["max"]) == ("memory (used)", -99, 98)
    for level in range(0, 30, 2):
        tile = get_tile(plain.server, [track], level, 500_100_000)
        buckets = {}
        for row in values:
            buckets.setdefault((row["time_ns"] + plain.origin_ns) >> level, []).append(row)
        expected = [
            (rows[0]["time_ns"] - tile["start_ns"], min(numbers), max(numbers), numbers[-1])
            for rows in buckets.values()
            if rows[0]["time_ns"] < tile["end_ns"] and (numbers := [row["value"] for row in rows])
        ]
        earlier = sum(entry[0] < 0 for entry in expected)
        assert (
            list(zip(*tile["tracks"][0]["values"].values(), strict=True)) == expected[max(earlier - 1, 0) :]
        )
    totals = plain.server.get("timeline/totals", tracks=track, start_ns=300_000, end_ns=1_500_000)
    numbers = [row["value"] for row in values[1:5]]
    assert totals["counters"] == [{"track": track, "count": 4, "min": min(numbers), "max": max(numbers)}]


def test_totals_equal_the_recomputation(plain):
    dice = random.Random(2)
    for power in range(0, 33, 8):
        from_ns = dice.choice(plain.events).start_ns - dice.randrange(1 << power)
        plain.check_totals(dice.sample(sorted(plain.tracks), 2), from_ns, from_ns + (1 << power))


@pytest.mark.parametrize(("text", "exact"), [("KERNEL_1", 0), ("kernel_1", 1), ("er_", 0), ("seldom", 1)])
def test_search_walks_all_matches_in_order(plain, text, exact):
    matches = [e for e in plain.events if (e.name == text if exact else text.lower() in e.name.lower())]
    matches.sort(key=lambda event: (event.start_ns, event.source, event.event))
    for from_ns in (0, *block_edges_ns(plain), plain.timeline["end_ns"]):
        for direction, step in (("next", 1), ("previous", -1)):
            at = sum(e.start_ns < from_ns + (step < 0) for e in matches) - (step < 0)
            start = {"from_ns": from_ns}
            for _ in range(3):
                found = plain.server.get(
                    "timeline/search", text=text, exact=exact, direction=direction, **start
                )
                assert (found["count"], found["wrapped"]) == (len(matches), at not in range(len(matches)))
                at %= len(matches)
                start = {key: found["match"][key] for key in ("track", "event")}
                assert (*start.values(), found["match"]["depth"]) == (*matches[at][:2], matches[at].depth)
                at += step
