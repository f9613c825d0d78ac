"""What the tests of the timeline's routes share: a plain recomputation from SQL."""

import collections
import functools
import json
import subprocess
from typing import NamedTuple

from support.gputap import SANITIZER_REPORT
from support.paths import GPUTAP

MAX_DEPTH = 512
GPU_CLASSES = ("compute", "comm", "memcpy", "memset")

# Ordered as the timeline orders them: by start, and the outer first.
EVENTS = """
WITH gpu AS (SELECT *, row_number() OVER () - 1 AS event FROM gpu_events WHERE process = {0}),
     call AS (SELECT *, row_number() OVER () - 1 AS event FROM api_calls WHERE process = {0}),
     span AS (SELECT *, row_number() OVER () - 1 AS event FROM spans WHERE process = {0}),
     sys AS (SELECT *, row_number() OVER () - 1 AS event FROM syscall_events WHERE process = {0}),
     wait AS (SELECT *, row_number() OVER () - 1 AS event FROM cpu_waits WHERE process = {0}),
     named AS (SELECT id, text FROM names WHERE process = {0}),
     class AS (SELECT DISTINCT name_id FROM kernel_summary WHERE process = {0} AND class = 'comm'),
     every AS (
    SELECT 'stream.' || device || '.' || stream AS track, event, start_ns, end_ns, name_id, NULL AS label,
           CASE WHEN kind <> 'kernel' THEN kind::TEXT
                WHEN name_id IN (FROM class) THEN 'comm' ELSE 'compute' END
           AS class, correlation_id AS link, 0 AS source FROM gpu
    UNION ALL SELECT 'calls.' || tid, event, start_ns, end_ns, name_id, NULL, NULL, correlation_id, 1
    FROM call
    UNION ALL SELECT CASE
        WHEN kind = 'gpu_annotation' THEN 'gpu_annotations.' || device
        WHEN kind = 'gpu_sync' THEN 'gpu_syncs.' || device
        WHEN kind = 'step' OR category_id IN (SELECT id FROM named WHERE text = 'step_phase') THEN 'phases'
        WHEN kind IN ('python', 'module') THEN 'python' WHEN kind IN ('other', 'instant') THEN 'ranges'
        WHEN kind = 'async' THEN 'async' ELSE kind || 's' END || '.' || tid,
        event, start_ns, end_ns, name_id, NULL, NULL, if(kind = 'operator', external_id, 0), 2 FROM span
    UNION ALL SELECT 'syscalls.' || tid, event, start_ns, end_ns, name_id, NULL, NULL, 0, 5 FROM sys
    UNION ALL SELECT 'waits.' || tid, event, start_ns, end_ns, 0, kind::TEXT, NULL, 0, 6 FROM wait)
SELECT '{0}.' || track AS track, event, start_ns - {1} AS start_ns, end_ns - {1} AS end_ns,
       coalesce(label, text, '(unknown)') AS name, class, source
FROM every LEFT JOIN named ON id = name_id ORDER BY start_ns, end_ns DESC, link, event
"""


class Event(NamedTuple):
    track: str
    event: int
    start_ns: int
    end_ns: int
    name: str
    work: str | None
    source: int
    depth: int


def touches(start_ns, end_ns, from_ns, to_ns):
    return start_ns < to_ns and (end_ns > from_ns or start_ns >= from_ns)


def run_gputap(*arguments):
    done = subprocess.run([GPUTAP, *arguments], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert not SANITIZER_REPORT.search(done.stderr), done.stderr
    return done.stdout


def select(profile, sql):
    return json.loads(run_gputap("query", "--format", "json", profile, sql))


class Recomputed:
    """One process's events on the axis, each in the first row of its track that is free."""

    def __init__(self, server, profile, process=0):
        self.server = server
        self.timeline = server.get("timeline")
        self.origin_ns = int(self.timeline["processes"][process]["origin_ns"])
        self.tracks = collections.defaultdict(list)
        ends = collections.defaultdict(list)
        for row in select(profile, EVENTS.format(process, self.origin_ns)):
            free = ends[row["track"]]
            depth = next((i for i, end_ns in enumerate(free) if end_ns <= row["start_ns"]), len(free))
            if depth < MAX_DEPTH:
                free[depth : depth + 1] = [row["end_ns"]]
            self.tracks[row["track"]].append(Event(*row.values(), depth))
        self.events = [event for events in self.tracks.values() for event in events]
        self.gpu = f"{process}.gpu"

    @functools.cached_property
    def gpu_pieces(self):
        """What sticks out of all earlier work."""
        work = [event for event in self.events if event.work]
        pieces, reached_ns = [], float("-inf")
        for event in sorted(work, key=lambda event: (event.start_ns, -event.end_ns)):
            if event.end_ns > reached_ns or event.start_ns >= reached_ns:
                pieces.append(event._replace(start_ns=max(event.start_ns, reached_ns), depth=0))
                reached_ns = event.end_ns
        return pieces

    def items(self, track, level, from_ns, to_ns):
        groups = collections.defaultdict(list)
        size = 1 << level
        for event in self.gpu_pieces if track == self.gpu else self.tracks[track]:
            if (
                event.start_ns < to_ns + size
                and event.end_ns > from_ns - 2 * size
                and event.depth < MAX_DEPTH
            ):
                alone = event.event if event.end_ns - event.start_ns >= size else -1
                groups[event.depth, (event.start_ns + self.origin_ns) >> level, alone].append(event)
        items = [merge(events) for events in groups.values()]
        return sorted(item for item in items if touches(item.start_ns, item.end_ns, from_ns, to_ns))

    def check_tile(self, level, time_ns):
        """Returns how many items it compared."""
        tracks = [*self.tracks, self.gpu]
        tile = get_tile(self.server, tracks, level, time_ns)
        assert [track["id"] for track in tile["tracks"]] == tracks
        count = 0
        for track in tile["tracks"]:
            expected = self.items(track["id"], level, tile["start_ns"], tile["end_ns"])
            found = items_of(tile, track)
            if track["id"] == self.gpu:  # Of work that starts and ends together, either may stand for both.
                found, expected = ([item[:5] for item in items] for items in (found, expected))
            assert found == expected, (track["id"], level, time_ns)
            count += len(found)
        return count

    def check_totals(self, tracks, from_ns, to_ns):
        rows = collections.defaultdict(list)
        for track in tracks:
            for event in self.tracks[track]:
                if touches(event.start_ns, event.end_ns, from_ns, to_ns):
                    rows[track.split(".")[1], event.name].append(
                        min(event.end_ns, to_ns) - max(event.start_ns, from_ns)
                    )
        totals = self.server.get("timeline/totals", tracks=",".join(tracks), start_ns=from_ns, end_ns=to_ns)
        assert totals["count"] == sum(map(len, rows.values()))
        assert totals["total_ns"] == sum(map(sum, rows.values()))
        assert totals["name_count"] == len(rows)
        assert [row["total_ns"] for row in totals["rows"]] == sorted(map(sum, rows.values()), reverse=True)[
            :1000
        ]
        for row in totals["rows"]:
            durations = rows[row["kind"], row["name"]]
            assert (row["count"], row["total_ns"], row["max_ns"]) == (
                len(durations),
                sum(durations),
                max(durations),
            )


class Item(NamedTuple):
    depth: int
    start_ns: int
    end_ns: int
    count: int
    busy_ns: int
    event: int
    name: str
    work: str | None  # whether it is compute, comm or memory


def kind_of_work(name):
    return "memory" if name in ("memcpy", "memset") else name if name in GPU_CLASSES else None


def merge(events):
    longest = max(events, key=lambda event: event.end_ns - event.start_ns)
    times = dict.fromkeys(("compute", "comm", "memory", None), 0)
    for event in events:
        times[kind_of_work(event.work)] += event.end_ns - event.start_ns
    busy_ns = sum(times.values())
    work = max(times, key=times.get) if busy_ns else kind_of_work(longest.work)
    return Item(
        longest.depth,
        events[0].start_ns,
        events[-1].end_ns,
        len(events),
        busy_ns,
        longest.event,
        longest.name[:200],
        work,
    )


def get_tile(server, tracks, level, time_ns):
    return server.get("timeline/tile", level=level, index=time_ns // (512 << level), tracks=",".join(tracks))


def items_of(tile, track):
    items = []
    for row in track["rows"]:
        columns = (
            row[key] for key in ("offset_ns", "duration_ns", "count", "busy_ns", "event", "name", "class")
        )
        for offset_ns, duration_ns, count, busy_ns, event, name, work in zip(*columns, strict=True):
            start_ns = tile["start_ns"] + offset_ns
            names = tile["names"][name], kind_of_work(tile["classes"][work])
            items.append(Item(row["depth"], start_ns, start_ns + duration_ns, count, busy_ns, event, *names))
    return sorted(items)


def listed_tracks(server, process=0):
    groups = server.get("timeline/tracks", process=process)["groups"]
    return {track["id"]: track for group in groups for track in group["tracks"]}
