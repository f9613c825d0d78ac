"""The recorder's memory, and the memory that it adds to a job."""

import time

from harness import bare_cupti
from harness.bench import Bench
from harness.errors import BenchError
from harness.job import Job
from harness.lineup import Lineup, Role
from harness.recorder import Capture
from harness.table import MIB, Row

RECORDER_LIMIT_MIB = 512
JOB_LIMIT_MIB = 128
CAPTURE_S = 3
# The most events a second come from this one.
LONG_CAPTURE_JOB = "graph"


def recorder_memory_row(job: str, seconds: float, capture: Capture) -> Row:
    peak_mib = capture.recorder_peak_bytes / MIB
    report = capture.report
    return Row(
        job,
        f"recorder's peak memory, {seconds:g} s capture",
        f"{peak_mib:.0f} MiB for {report.kernels:,} kernels" if report.kernels else f"{peak_mib:.0f} MiB",
        f"≤ {RECORDER_LIMIT_MIB} MiB",
        peak_mib <= RECORDER_LIMIT_MIB,
        data={
            "peak_bytes": capture.recorder_peak_bytes,
            "kernels": report.kernels,
            "dropped": report.gpu_dropped,
        },
    )


def _capture(bench: Bench, lineup: Lineup, job: Job, seconds: float) -> Capture:
    with job.running():
        capture = bench.gputap.capture(job, int(seconds * 1000))
    capture.report.require_events(lineup.on_gpu)
    return capture


def _bare_cupti_bytes(lineup: Lineup, subject: Job) -> int:
    """How much the control grows under the same CUPTI, with no profiler. That uses the control up."""
    control = lineup.job(Role.CONTROL)
    before_bytes = control.sample_rss()
    control.peak_rss_bytes = before_bytes
    bare_cupti.start(control, subject)
    with control.running():
        end = time.monotonic() + CAPTURE_S
        while time.monotonic() < end:
            control.sample_rss()
            time.sleep(0.02)
    return control.peak_rss_bytes - before_bytes


def _measure_job(bench: Bench, lineup: Lineup) -> None:
    job = lineup.job(Role.GPUTAP)
    _capture(bench, lineup, job, CAPTURE_S)
    after = job.footprint()
    peak_mib = (job.peak_rss_bytes - job.fresh.rss_bytes) / MIB
    after_mib = (after.rss_bytes - job.fresh.rss_bytes) / MIB
    cupti_mib: float | None = 0
    if lineup.on_gpu:
        try:
            cupti_mib = _bare_cupti_bytes(lineup, job) / MIB
        except BenchError as error:
            cupti_mib = None
            bench.table.add_peer_failure(lineup.name, Role.CONTROL, error)
    met = peak_mib - (cupti_mib or 0) <= JOB_LIMIT_MIB
    text = (
        f"{peak_mib:+.0f} MiB at the peak of all captures, {after_mib:+.0f} MiB after; "
        f"threads {job.fresh.threads} to {after.threads}; "
        f"descriptors {job.fresh.descriptors} to {after.descriptors}"
    )
    bench.table.add(
        Row(
            lineup.name,
            "memory added to the job",
            text,
            f"≤ {JOB_LIMIT_MIB} MiB beyond CUPTI's own",
            met if met or cupti_mib is not None else None,
            {Role.CONTROL.value: f"CUPTI alone {cupti_mib:+.0f} MiB"} if cupti_mib else {},
            {
                "peak_mib": peak_mib,
                "cupti_mib": cupti_mib,
                "fresh": job.fresh._asdict(),
                "after": after._asdict(),
            },
        )
    )


def run(bench: Bench) -> None:
    lineup = next((lineup for lineup in bench.lineups if lineup.name == LONG_CAPTURE_JOB), bench.lineups[0])
    seconds = bench.settings.long_capture_s
    with bench.table.surviving(lineup.name, "long capture"):
        capture = _capture(bench, lineup, lineup.job(Role.GPUTAP), seconds)
        bench.table.add(recorder_memory_row(lineup.name, seconds, capture))
    bench.all_at_once("memory added to the job", _measure_job)
