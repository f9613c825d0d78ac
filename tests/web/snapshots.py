"""Seeded snapshots of PyTorch's allocator, with every block's life known. As a script it writes one:
snapshots.py PATH ALLOCATIONS [untimed] [failing]"""

import collections
import math
import pickle
import random
import sys
from dataclasses import dataclass

MIB = 1 << 20
START_US = 1_700_000_000_000_000
HOSTILE = '<img src=x onerror="alert(1)">'
LINES = 40
STEP_ALLOCATIONS = 2000


@dataclass(slots=True)
class Block:
    address: int
    bytes: int
    size: int
    frames: list
    born: int  # the number of events that changed the heap, up to its own
    freed: float = math.inf

    def lives_at(self, moment):
        return self.born <= moment < self.freed


def stack(function, line):
    return [
        {"filename": "/lib/site-packages/torch/nn/linear.py", "name": "linear", "line": 5},
        {"filename": "/job/model.py", "name": function, "line": line},
        {"filename": "/job/train.py", "name": "main", "line": 9},
    ]


class Device:
    """A cache with a list of free blocks for each size. Small blocks share segments."""

    def __init__(self, number, timed):
        self.number, self.timed = number, timed
        self.random = random.Random(number)
        self.trace, self.blocks, self.segments = [], [], []
        self.times_us = []  # of each moment from 1 on
        self.is_recording = False
        self.cache = collections.defaultdict(list)
        self.next_address = 1 << 40

    def record(self, action, address, size, frames, **more):
        if self.is_recording:
            gap_us = self.random.choice([0, 0, 1, 3, 40]) if self.random.random() > 0.001 else 20_000
            self.times_us.append(self.times_us[-1] + gap_us if self.times_us else START_US)
            entry = {"action": action, "addr": address, "size": size, "stream": 0, "frames": frames, **more}
            self.trace.append({**entry, "time_us": self.times_us[-1]} if self.timed else entry)
        return len(self.times_us)

    def allocate(self, wanted, frames):
        size = max(512, 1 << (wanted - 1).bit_length())
        if not self.cache[size]:
            start, total = self.next_address, max(size, 2 * MIB)
            self.next_address += total
            self.segments.append(
                Block(start, total, total, [], self.record("segment_alloc", start, total, frames))
            )
            self.cache[size] = list(range(start + total - size, start - 1, -size))
        address = self.cache[size].pop()
        rounded = -(-wanted // 512) * 512
        self.blocks.append(
            Block(address, wanted, rounded, frames, self.record("alloc", address, wanted, frames))
        )
        return self.blocks[-1]

    def free(self, block):
        block.freed = self.record("free_completed", block.address, block.bytes, [])
        self.cache[max(512, 1 << (block.bytes - 1).bit_length())].append(block.address)

    def run(self, allocations, failing):
        """Steps that pile up activations and free them, with temporaries, and a leak of small blocks."""
        lines = [stack(f"layer_{line}", line + 1) for line in range(LINES)]
        leak, load, spike = stack(HOSTILE, 77), stack("load", 88), stack("spike", 99)
        weights = [self.allocate(self.random.randint(1, 40 * MIB), load) for _ in range(30)]
        self.is_recording = True
        kept, draw = [], self.random.random
        for count in range(allocations):
            if count % STEP_ALLOCATIONS == STEP_ALLOCATIONS * 2 // 3:
                self.free(self.allocate(900 * MIB + count, spike))
            kind, line = draw(), int(LINES * draw() ** 2)
            if kind < 0.1:
                self.allocate(self.random.randint(1, 4096), leak)
                continue
            kept.append(self.allocate(int(2 ** (4 + 22 * draw())), lines[line]))
            rising = count % STEP_ALLOCATIONS < STEP_ALLOCATIONS // 2
            for _ in range(min(len(kept), (kind < 0.6) if rising else 1 + (kind < 0.7))):
                self.free(kept.pop(-1 if draw() < 0.9 else int(draw() * len(kept))))
            if count == allocations // 2:
                self.free(weights[3])
        if failing:
            self.record("oom", 0, 3 << 30, spike, device_free=5 * MIB)
        return self

    def list_segments(self):
        live = sorted(
            (block for block in self.blocks if block.freed == math.inf), key=lambda block: -block.address
        )
        for segment in self.segments:
            blocks = []
            while live and live[-1].address < segment.address + segment.size:
                block = live.pop()
                blocks.append(
                    {
                        "address": block.address,
                        "size": block.size,
                        "requested_size": block.bytes,
                        "state": "active_allocated",
                        "frames": block.frames,
                    }
                )
            yield {
                "device": self.number,
                "address": segment.address,
                "total_size": segment.size,
                "stream": 0,
                "segment_type": "large" if segment.size > 2 * MIB else "small",
                "blocks": blocks,
            }


def write_snapshot(path, allocations, *, timed=True, failing=False):
    """The second device has a hundredth of the allocations."""
    devices = [Device(0, timed).run(allocations, failing), Device(1, timed).run(allocations // 100, False)]
    segments = [segment for device in devices for segment in device.list_segments()]
    with open(path, "wb") as file:
        pickle.dump({"segments": segments, "device_traces": [device.trace for device in devices]}, file)
    return devices


if __name__ == "__main__":
    write_snapshot(
        sys.argv[1], int(sys.argv[2]), timed="untimed" not in sys.argv, failing="failing" in sys.argv
    )
