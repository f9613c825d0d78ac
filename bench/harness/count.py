"""Kernels recorded against kernels launched, in a burst of steps that lies wholly inside a capture."""

import time

from harness.bench import Bench
from harness.lineup import Lineup, Role
from harness.table import Row

CAPTURE_MS = 30_000
# Both profilers cut at their own idea of the capture's ends.
MARGIN_S = 0.1


def _count_with_torch_profiler(lineup: Lineup, burst: str) -> list[str]:
    peer = lineup.job(Role.TORCH)
    peer.ask("torch-start")
    time.sleep(MARGIN_S)
    peer.ask(burst)
    time.sleep(MARGIN_S)
    return peer.ask("torch-count")


def _measure(bench: Bench, lineup: Lineup) -> None:
    if not lineup.on_gpu:
        return
    job, burst = lineup.job(Role.GPUTAP), f"burst {lineup.workload.burst_steps}"
    with bench.gputap.recording(job, CAPTURE_MS) as recording:
        recording.await_start()
        time.sleep(MARGIN_S)
        own_count = job.ask(burst)
        time.sleep(MARGIN_S)
        recording.interrupt()
        report = recording.await_end().report
    report.require_events(on_gpu=True)
    with job.running():
        job.await_steps(2)

    kernels, copies = map(int, own_count or _count_with_torch_profiler(lineup, burst))
    text = (
        f"{report.kernels:,} of {kernels:,} kernels, {report.copies:,} of {copies:,} copies and memsets, "
        f"{report.gpu_dropped:,} dropped; detach {report.detach['state']}"
    )
    bench.table.add(
        Row(
            lineup.name,
            f"kernels recorded, against {'the launches' if own_count else 'torch.profiler'}",
            text,
            "exact, 0 dropped",
            report.kernels == kernels and report.gpu_dropped == 0,
            data={
                "recorded": [report.kernels, report.copies],
                "expected": [kernels, copies],
                "detach": report.detach,
            },
        )
    )


def run(bench: Bench) -> None:
    bench.all_at_once("kernel count", _measure)
