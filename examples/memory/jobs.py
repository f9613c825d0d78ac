"""PyTorch jobs on a GPU, each with one memory fault or none.

Usage: yes 100 | python3 jobs.py NAME [HEADROOM_MIB]

Each line of input is a number of steps to run. The answer is what PyTorch then counts. With a
headroom, PyTorch may reserve only so much more than the first step took.
"""

import json
import sys
from collections import deque
from collections.abc import Callable

import torch

MIB = 1 << 20
WIDTH = 1024
Step = Callable[[int], None]


def make_model() -> torch.nn.Module:
    layers = [torch.nn.Linear(WIDTH, 4 * WIDTH), torch.nn.GELU(), torch.nn.Linear(4 * WIDTH, WIDTH)]
    return torch.nn.Sequential(*layers).to("cuda", torch.bfloat16)


def training(keeps_errors: bool) -> Step:
    model = torch.nn.Sequential(*(make_model() for _ in range(4)))
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5)
    history: list[torch.Tensor] = []

    def train(_: int) -> None:
        batch = torch.randn(32768, WIDTH, device="cuda", dtype=torch.bfloat16)
        output = model(batch)
        torch.nn.functional.mse_loss(output, batch).backward()
        optimizer.step()
        optimizer.zero_grad()
        errors = (output.detach() - batch)[:1536].abs()  # memory_leak
        history.append(errors if keeps_errors else errors.mean())

    return train


def serving() -> Step:
    """Like an inference server, it takes 95 % of the card at its start, mostly for a KV cache."""
    model = make_model()
    free, total = torch.cuda.mem_get_info()
    kv_cache = torch.empty(free - total // 20, dtype=torch.uint8, device="cuda")

    @torch.inference_mode()
    def serve(request: int) -> None:
        hidden = torch.randn(4096 + 256 * request, WIDTH, device="cuda", dtype=torch.bfloat16)
        for _ in range(40):
            hidden = model(hidden)  # cache_growth
        kv_cache[: len(hidden)] = hidden[:, 0] > 0

    return serve


def fragmenting() -> Step:
    """It keeps results until memory runs out. Each takes half of a segment, and strands the rest."""
    results: deque[torch.Tensor] = deque()

    def process(_: int) -> None:
        while True:
            try:
                workspace = torch.ones(256 * MIB, dtype=torch.uint8, device="cuda")
                break
            except torch.OutOfMemoryError:
                results.popleft()
        for _ in range(60):
            workspace += 1
        del workspace
        results.append(torch.zeros(136 * MIB, dtype=torch.uint8, device="cuda"))  # fragmentation

    return process


JOBS: dict[str, Callable[[], Step]] = {
    "healthy": lambda: training(keeps_errors=False),
    "leak": lambda: training(keeps_errors=True),
    "server": serving,
    "fragments": fragmenting,
}


def count() -> dict[str, int]:
    torch.cuda.synchronize()
    stats = torch.cuda.memory_stats()
    return {
        "allocated": stats["allocated_bytes.all.current"],
        "reserved": stats["reserved_bytes.all.current"],
        "allocations": stats["allocation.all.allocated"],
        "retries": stats["num_alloc_retries"],
    }


def main() -> None:
    step, done = JOBS[sys.argv[1]](), 0
    step(0)
    if len(sys.argv) > 2:
        limit = torch.cuda.memory_reserved() + int(sys.argv[2]) * MIB
        torch.cuda.set_per_process_memory_fraction(limit / torch.cuda.mem_get_info()[1])
    print("ready", flush=True)
    for line in sys.stdin:
        for _ in range(int(line)):
            done += 1
            step(done)
        print("ok", json.dumps(count()), flush=True)


if __name__ == "__main__":
    main()
