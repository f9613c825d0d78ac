"""A model of PyTorch's caching allocator that writes snapshots.

Its sizes, best fit, splitting, retry and entries follow c10/cuda/CUDACachingAllocator.cpp, and its keys
torch/csrc/cuda/memory_snapshot.cpp. It has one stream, and maps an expandable segment only at its end.
"""

import pickle
from dataclasses import dataclass, field

KIB, MIB, GIB = 2**10, 2**20, 2**30
TORCH = "/env/lib/python3.12/site-packages/torch/"
START_US = 1_800_000_000_000_000


class OutOfMemory(Exception):
    pass


def stack(*frames):
    """From "file:line:function", outermost first."""
    parts = (frame.rsplit(":", 2) for frame in reversed(frames))
    return [{"filename": file, "line": int(line), "name": name} for file, line, name in parts]


def round_up(size, unit):
    return -(-size // unit) * unit


@dataclass(eq=False)
class Block:
    address: int
    size: int
    segment: "Segment" = field(repr=False)
    requested: int = 0
    frames: list = field(default_factory=list)
    state: str = "inactive"


@dataclass(eq=False)
class Segment:
    address: int
    is_small: bool
    pool: tuple
    blocks: list = field(default_factory=list)

    @property
    def size(self):
        return sum(block.size for block in self.blocks)


class Allocator:
    def __init__(self, capacity=80 * GIB, expandable=False, device=0):
        self.capacity, self.expandable, self.device = capacity, expandable, device
        self.segments, self.trace, self.annotations = [], [], []
        self.now_us, self.next_address = START_US, 0x7F00_0000_0000
        self.reserved = self.retries = 0

    def start_recording(self):
        """What exists by now has no stack."""
        self.trace.clear()
        for block in self.blocks:
            block.frames = []

    @property
    def blocks(self):
        return [block for segment in self.segments for block in segment.blocks]

    def record(self, action, size, frames, **place):
        self.now_us += 7
        entry = {"action": action, **place, "size": size, "stream": 0, "time_us": self.now_us}
        self.trace.append({**entry, "frames": frames})

    def annotate(self, stage, name):
        self.now_us += 7
        self.annotations.append({"stage": stage, "name": name, "device": self.device, "time_us": self.now_us})

    def malloc(self, requested, frames, pool=(0, 0)):
        size = round_up(requested, 512)
        kin = [s for s in self.segments if (s.is_small, s.pool) == (size <= MIB, pool)]
        fitting = (b for s in kin for b in s.blocks if b.state == "inactive" and b.size >= size)
        block = min(fitting, key=lambda b: (b.size, b.address), default=None) or self.grow(size, frames, pool)
        if not block:
            self.retries += 1
            self.empty_cache(frames)
            block = self.grow(size, frames, pool)
        if not block:
            self.record("oom", size, frames, device_free=self.capacity - self.reserved)
            raise OutOfMemory
        rest = block.size - size
        if rest >= 512 if size <= MIB or self.expandable else rest > MIB:
            blocks = block.segment.blocks
            blocks.insert(blocks.index(block) + 1, Block(block.address + size, rest, block.segment))
            block.size = size
        block.requested, block.frames, block.state = requested, frames, "active_allocated"
        self.record("alloc", requested, frames, addr=block.address)
        return block

    def grow(self, size, frames, pool):
        is_small = size <= MIB
        kin = [s for s in self.segments if self.expandable and (s.is_small, s.pool) == (is_small, pool)]
        tail = kin[0].blocks[-1] if kin and kin[0].blocks[-1].state == "inactive" else None
        if self.expandable:
            more = round_up(size - (tail.size if tail else 0), 2 * MIB if is_small else 20 * MIB)
        else:
            more = 2 * MIB if is_small else 20 * MIB if size < 10 * MIB else round_up(size, 2 * MIB)
        if self.reserved + more > self.capacity:
            return None
        if not kin:
            kin = [Segment(self.next_address, is_small, pool)]
            self.segments += kin
            self.next_address += 2 * self.capacity if self.expandable else more
        end = kin[0].address + kin[0].size
        self.record("segment_map" if self.expandable else "segment_alloc", more, frames, addr=end)
        self.reserved += more
        if not tail:
            kin[0].blocks.append(tail := Block(end, 0, kin[0]))
        tail.size += more
        return tail

    def request_free(self, block):
        block.state = "active_pending_free"
        self.record("free_requested", block.requested, block.frames, addr=block.address)

    def free(self, *blocks):
        for block in blocks:
            self.request_free(block)
            self.record("free_completed", block.requested, block.frames, addr=block.address)
            block.state, block.frames = "inactive", []
            siblings = block.segment.blocks
            at = siblings.index(block)
            for left in (at, at - 1):
                pair = siblings[left : left + 2] if left >= 0 else []
                if [b.state for b in pair] == ["inactive"] * 2:
                    pair[0].size += siblings.pop(left + 1).size

    def empty_cache(self, frames):
        for segment in [s for s in self.segments if s.pool == (0, 0) and s.blocks[-1].state == "inactive"]:
            tail = segment.blocks[-1]
            page = (2 if segment.is_small else 20) * MIB
            size = tail.size // page * page if self.expandable else tail.size * (len(segment.blocks) == 1)
            if not size:
                continue
            tail.size -= size
            self.reserved -= size
            action = "segment_unmap" if self.expandable else "segment_free"
            self.record(action, size, frames, addr=tail.address + tail.size)
            if not tail.size:
                segment.blocks.pop()
            if not segment.blocks:
                self.segments.remove(segment)

    def describe(self, segment):
        blocks = [
            {
                "address": b.address,
                "size": b.size,
                "requested_size": b.requested,
                "state": b.state,
                "frames": b.frames,
            }
            for b in segment.blocks
        ]
        return {
            "device": self.device,
            "address": segment.address,
            "total_size": segment.size,
            "stream": 0,
            "segment_type": "small" if segment.is_small else "large",
            "segment_pool_id": segment.pool,
            "is_expandable": self.expandable,
            "frames": [],
            "blocks": blocks,
        }

    def snapshot(self):
        options = "expandable_segments:True" if self.expandable else ""
        settings = {
            "PYTORCH_CUDA_ALLOC_CONF": options,
            "max_split_size": -1,
            "expandable_segments": self.expandable,
        }
        return {
            "segments": [self.describe(segment) for segment in self.segments],
            "device_traces": [[] for _ in range(self.device)] + [[dict(entry) for entry in self.trace]],
            "allocator_settings": settings,
            "external_annotations": self.annotations,
        }


def as_of_torch_2_0(snapshot):
    """Blocks have a `history` and no address, entries have no time, and there are no settings."""
    for segment in snapshot["segments"]:
        for key in ("is_expandable", "segment_pool_id", "frames"):
            del segment[key]
        for block in segment["blocks"]:
            past = {
                "addr": block.pop("address"),
                "real_size": block.pop("requested_size"),
                "frames": block.pop("frames"),
            }
            block["history"] = [past]
    for trace in snapshot["device_traces"]:
        for entry in trace:
            del entry["time_us"]
    return {key: snapshot[key] for key in ("segments", "device_traces")}


def save(path, snapshot, protocol=4):
    path.write_bytes(pickle.dumps(snapshot, protocol))
    return path
