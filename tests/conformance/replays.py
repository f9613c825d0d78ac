"""A trace's GPU work as driven_job.py replays it: [name, device, stream, start_ns, end_ns], from 0.

A copy has no name, and a fill an empty one."""

import gzip
import json
import random
from decimal import ROUND_HALF_UP, Decimal


def read_json(path):
    data = path.read_bytes()
    return json.loads(gzip.decompress(data) if path.suffix == ".gz" else data, parse_float=Decimal)


def from_zero(events):
    first = min(start for *_, start, _ in events)
    return [[*event, start - first, end - first] for *event, start, end in events]


def of_kineto(path):
    def ns(us):
        return int((Decimal(us) * 1000).to_integral_value(ROUND_HALF_UP))

    events = []
    for event in read_json(path)["traceEvents"]:
        names = {"kernel": event.get("name"), "gpu_memcpy": None, "gpu_memset": ""}
        if event.get("cat") in names:
            start, where = ns(event["ts"]), event["args"]
            events.append(
                [names[event["cat"]], where["device"], where["stream"], start, start + ns(event["dur"])]
            )
    return from_zero(events)


def of_import(gputap, path):
    """For the formats that need look-up tables. The expected values come from another reader."""
    folder = gputap.new_folder()
    gputap.run("import", path, "-o", folder)
    rows = gputap.query(
        folder, "SELECT text, device, stream, start_ns, end_ns FROM gpu_events JOIN names ON id = name_id"
    )
    return from_zero([list(row.values()) for row in rows])


def invented(seed, count):
    """Work of every class on three streams of each of two cards, which overlaps and leaves gaps."""
    choose = random.Random(seed)
    names = [None, "", "ncclDevKernel_Generic", *(f"kernel_{n}_{'x' * 300}" for n in range(8))]
    events, ends = [], {}
    for _ in range(count):
        lane = choose.randrange(2), choose.randrange(3)
        start = ends.get(lane, 0) + choose.randrange(20_000)
        ends[lane] = start + choose.randrange(1, 10_000)
        events.append([choose.choice(names), *lane, start, ends[lane]])
    return from_zero(events)


def as_kineto(events):
    def describe(name, device, stream, start, end):
        category = "kernel" if name else "gpu_memcpy" if name is None else "gpu_memset"
        where = {"pid": device, "tid": stream, "args": {"device": device, "stream": stream}}
        return {
            "ph": "X",
            "cat": category,
            "name": name or category,
            "ts": 1 + start / 1000,
            "dur": (end - start) / 1000,
            **where,
        }

    return {"traceEvents": [describe(*event) for event in events]}
