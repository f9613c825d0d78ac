"""PyTorch jobs on a GPU, each with one memory fault or none. Usage: yes 100 | python3 jobs.py NAME [LIMIT_MIB]

Each line of input is a number of steps to run. The answer is what PyTorch then counts.
"""

import json
import sys
import time
from collections import deque
from collections.abc import Callable

import torch

MIB = 1 << 20
WIDTH = 1024
Step = Callable[[int], None]


def make_model() -> torch.nn.Module:
    layers = [torch.nn.Linear(WIDTH, 4 * WIDTH), torch.nn.GELU(), torch.nn.Linear(4 * WIDTH, WIDTH)]
    return torch.nn.Sequential(*layers).cuda()


def training(keeps_errors: bool) -> Step:
    model = make_model()
    optimizer = torch.optim.AdamW(model.parameters())
    history: list[torch.Tensor] = []

    def train(_: int) -> None:
        batch = torch.randn(768, WIDTH, device="cuda")
        output = model(batch)
        torch.nn.functional.mse_loss(output, batch).backward()
        optimizer.step()
        optimizer.zero_grad()
        errors = (output.detach() - batch).abs()  # memory_leak
        history.append(errors if keeps_errors else errors.mean().cpu())

    return train


def serving() -> Step:
    """Like an inference server, it takes 95 % of the card at its start, mostly for a KV cache."""
    model = make_model()
    free, total = torch.cuda.mem_get_info()
    kv_cache = torch.empty(free - total // 20, dtype=torch.uint8, device="cuda")

    @torch.inference_mode()
    def serve(request: int) -> None:
        prompt = torch.randn(512 + 128 * request, WIDTH, device="cuda")
        hidden = model(prompt)  # cache_growth
        kv_cache[: len(prompt)] = hidden[:, 0] > 0

    return serve


def fragmenting() -> Step:
    """A cache of results, which evicts when memory runs out. Each takes half of a segment, and strands the rest."""
    results: deque[torch.Tensor] = deque()

    def process(_: int) -> None:
        while True:
            try:
                workspace = torch.ones(256 * MIB, dtype=torch.uint8, device="cuda")
                break
            except torch.OutOfMemoryError:
                results.popleft()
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
        "time_ns": time.monotonic_ns(),
        "allocated": stats["allocated_bytes.all.current"],
        "reserved": stats["reserved_bytes.all.current"],
        "allocations": stats["allocation.all.allocated"],
        "retries": stats["num_alloc_retries"],
    }


def main() -> None:
    if len(sys.argv) > 2:
        torch.cuda.set_per_process_memory_fraction(int(sys.argv[2]) * MIB / torch.cuda.mem_get_info()[1])
    step, done = JOBS[sys.argv[1]](), 0
    step(0)
    print("ready", flush=True)
    for line in sys.stdin:
        for _ in range(int(line)):
            done += 1
            step(done)
            torch.cuda.synchronize()
            time.sleep(0.02)
        print("ok", json.dumps(count()), flush=True)


if __name__ == "__main__":
    main()
