"""A job whose ranks compute and meet in collectives, with the truth of who waited. Times are microseconds."""

import random
from collections import Counter
from dataclasses import dataclass

from support.traces import US, Trace

KERNELS = {"allreduce": "AllReduce", "_allgather_base": "AllGather", "broadcast": "Broadcast"}


@dataclass
class Part:
    """One rank's part in the collective `number`."""

    number: int
    rank: int
    start: int
    end: int
    stream: int
    kernel: str
    args: dict


class Job:
    """`detail` is what traces say: only kernels' "names", their "groups" and sizes, or "sequence" too."""

    def __init__(self, size, detail="groups", seed=1, jitter=300):
        self.size, self.detail, self.jitter = size, detail, jitter
        self.random = random.Random(seed)
        self.now = [100] * size
        self.parts = []
        self.count = 0
        self._groups = {}
        self._sequences = Counter()

    def compute(self, duration, slow=None):
        """`slow` gives some ranks' extra time."""
        for rank in range(self.size):
            self.now[rank] += duration + self.random.randint(0, self.jitter) + (slow or {}).get(rank, 0)

    def meet(self, ranks=None, operation="allreduce", transfer=200, floats=1000, stream=20):
        ranks = list(ranks or range(self.size))
        name = self._groups.setdefault(tuple(ranks), str(len(self._groups)))
        self._sequences[name] += 1
        args = {}
        if self.detail != "names":
            args = {
                "Collective name": operation,
                "dtype": "Float",
                "In msg nelems": floats,
                "Out msg nelems": floats * (len(ranks) if "gather" in operation else 1),
                "Group size": len(ranks),
                "Process Group Name": name,
                "Process Group Ranks": str(ranks) if len(ranks) <= 30 else f"{str(ranks[:30])[:-1]}, ...]",
            }
        if self.detail == "sequence":
            args["Seq"] = self._sequences[name]
        done = max(self.now[rank] for rank in ranks) + transfer
        kernel = f"ncclDevKernel_{KERNELS.get(operation, 'SendRecv')}(ncclDevKernelArgsStorage<4096ul>)"
        for rank in ranks:
            end = done + self.random.randint(0, min(self.jitter, 3))
            self.parts.append(Part(self.count, rank, self.now[rank], end, stream, kernel, args))
            self.now[rank] = end + 2
        self.count += 1

    def train(self, steps, slow=None):
        for _ in range(steps):
            self.compute(3000, slow)
            self.meet()
            self.compute(500)
            self.meet()
        return self

    def keep(self, wanted):
        self.parts = [part for part in self.parts if wanted(part)]
        return self

    def save(self, folder, clock=lambda rank, time: time, **top):
        """`clock` gives what a rank's clock shows at a time."""
        folder.mkdir(exist_ok=True)
        traces = {}
        for part in self.parts:
            if part.rank not in traces:
                info = {"backend": "nccl", "rank": part.rank, "world_size": self.size}
                traces[part.rank] = Trace(distributedInfo=info, **top)
            start, duration = clock(part.rank, part.start), part.end - part.start
            traces[part.rank].kernel(part.kernel, start, duration, stream=part.stream, args=part.args)
        for rank, trace in traces.items():
            trace.save(folder / f"rank{rank}.json")
        return folder

    def meetings(self):
        """Of each collective, the (rank, duration in ns) of those that are kept."""
        meetings = {}
        for part in self.parts:
            meetings.setdefault(part.number, []).append((part.rank, (part.end - part.start) * US))
        return list(meetings.values())


def expected_totals(meetings):
    """What `totals` must be, given each collective's (rank, duration in ns)."""
    met = [meeting for meeting in meetings if len(meeting) > 1]
    ranks = {rank: Counter() for meeting in met for rank, _ in meeting}
    for meeting in met:
        transfer, last = min((duration, rank) for rank, duration in meeting)
        for rank, duration in meeting:
            ranks[rank].update(matched=1, wait_ns=duration - transfer)
            ranks[last].update(caused_wait_ns=duration - transfer)
        ranks[last].update(last_count=any(duration > transfer for _, duration in meeting))
    return {
        "matched": len(met),
        "unmatched": len(meetings) - len(met),
        "transfer_ns": sum(min(duration for _, duration in meeting) for meeting in met),
        "ranks": {rank: per_rank(counts) for rank, counts in ranks.items()},
    }


def per_rank(counts):
    return {key: counts[key] for key in ("matched", "wait_ns", "last_count", "caused_wait_ns")}


def totals(collectives):
    """From a report's `collectives`."""
    return {
        "matched": collectives["matched"],
        "unmatched": sum(collectives["unmatched"].values()),
        "transfer_ns": collectives["transfer_ns"],
        "ranks": {rank["rank"]: per_rank(rank) for rank in collectives["ranks"] if rank["matched"]},
    }


def unmatched(collectives):
    return {reason: count for reason, count in collectives["unmatched"].items() if count}
