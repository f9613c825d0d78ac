"""How long the source `memory` holds up a job that has many tensors, beside PyTorch's own snapshot."""

import argparse
import gc
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch

LIMIT_MS = 50


def longest_step_ms(goes_on: Callable[[], bool]) -> float:
    longest, last = 0.0, time.perf_counter()
    while goes_on():
        torch.ones(1, device="cuda")
        now = time.perf_counter()
        longest, last = max(longest, now - last), now
    return 1000 * longest


def stall_ms(gputap: Path) -> tuple[float, str]:
    """And the report."""
    with tempfile.TemporaryDirectory() as folder:
        options = ["--only", "memory", "--duration", "300ms", "-o", f"{folder}/profile"]
        command = ["sh", "-c", 'sleep 0.1; exec "$0" record -p $PPID "$@"', str(gputap), *options]
        recorder = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        longest = longest_step_ms(lambda: recorder.poll() is None)
        report = " ".join(recorder.communicate()[0].split())
    if recorder.returncode:
        raise SystemExit(report)
    return longest, report


def snapshot_ms() -> float:
    torch.cuda.memory._record_memory_history(stacks="python")
    deadline = time.monotonic() + 0.3
    longest_step_ms(lambda: time.monotonic() < deadline)
    began = time.perf_counter()
    torch.cuda.memory._snapshot()
    took = time.perf_counter() - began
    torch.cuda.memory._record_memory_history(None)
    return 1000 * took


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gputap", type=Path, required=True)
    gputap = parser.parse_args().gputap
    print(f"| live tensors | longest step of 3 captures (≤ {LIMIT_MS} ms) | listed | PyTorch's snapshot |")
    print("|---|---|---|---|")
    snapshot_ms()  # the first imports much
    tensors: list[torch.Tensor] = []
    for count in (1000, 48_000, 200_000):
        tensors += [torch.empty(64, device="cuda") for _ in range(count - len(tensors))]
        longest_step_ms(iter([True, False]).__next__)
        gc.collect()
        longest, report = max(stall_ms(gputap) for _ in range(3))
        listed = "as one total" if "one total" in report else "each"
        print(f"| {count:,} | {longest:.1f} ms | {listed} | {snapshot_ms():.0f} ms |", flush=True)


if __name__ == "__main__":
    main()
