"""The source `metrics`: cards, by the double of NVML and by an exporter in dcgm-exporter's format."""

import base64
import http.server
import re
import shutil
import threading

import pytest
from metering import JOB, await_rows, begin, figures, lacks, text_of

from support.paths import BUILD
from support.waiting import wait_for

MIB, GIB = 1 << 20, 1 << 30
OURS, OTHER = "GPU-00102030-4050-6070-8090-a0b0c0d0e0f0", "GPU-01112131-4151-6171-8191-a1b1c1d1e1f1"
PASSWORD = "s3cret-w0rd"


@pytest.fixture
def card_of(tmp_path):
    """card_of(job, NO_GPM=1) is an environment in which gputap sees the jobs on the first card."""
    shutil.copy(BUILD / "tests/gpu/double/nvml.so", tmp_path / "libnvidia-ml.so.1")

    def environment(*jobs, **settings):
        settings = {"USERS": " ".join(f"{job.pid}:{3 * GIB}" for job in jobs), "BUSY": 97, **settings}
        return {"LD_LIBRARY_PATH": tmp_path} | {
            f"DOUBLE_NVML_{key}": value for key, value in settings.items()
        }

    return environment


def means(process):
    return {name: row["mean"] for name, row in figures(process, OURS).items()}


def test_a_card_is_read_once_for_the_processes_that_use_it(gputap, start_job, card_of, tmp_path):
    first, second, loader = (start_job(*JOB) for _ in range(3))
    env = card_of(first, second, LOG=tmp_path / "log")
    recording = begin(gputap, f"{first.pid},{second.pid},{loader.pid}", env=env)
    await_rows(gputap, recording, "gpu.sm_active_percent", processes=2)
    report = recording.stop()
    expected = {
        "process.gpu_memory_bytes": 3 * GIB,
        "gpu.utilisation_percent": 97,
        "gpu.memory_busy_percent": 0,
        "gpu.memory_used_bytes": 20 * GIB,
        "gpu.power_watts": 412.5,
        "gpu.power_limit_watts": 700,
        "gpu.default_power_limit_watts": 750,
        "gpu.temperature_celsius": 61,
        "gpu.sm_clock_mhz": 1980,
        "gpu.max_sm_clock_mhz": 1980,
        "gpu.memory_clock_mhz": 2619,
        **{f"gpu.throttled_by_{cause}_percent": 0 for cause in ("power", "heat", "hardware", "setting")},
        "gpu.sm_active_percent": 2,
        "gpu.sm_occupancy_percent": 3,
        "gpu.tensor_active_percent": 5,
        "gpu.memory_bandwidth_percent": 10,
        "gpu.fp32_active_percent": 12,
        "gpu.fp16_active_percent": 13,
        "gpu.pcie_sent_bytes_per_s": 20 * MIB,
        "gpu.pcie_received_bytes_per_s": 21 * MIB,
        "gpu.nvlink_received_bytes_per_s": 60 * MIB,
        "gpu.nvlink_sent_bytes_per_s": 61 * MIB,
    }
    assert [means(report.by_pid[job.pid]) for job in (first, second, loader)] == [expected, expected, {}]
    assert (tmp_path / "log").read_text() == "xx"
    text = text_of(gputap, report)
    assert "GPU 1 power 412 W 412 W 412 W 700 W" in text and "throttled by" not in text


@pytest.mark.parametrize(
    ("bits", "busy", "sentence"),
    [
        (0x4, 97, "by its power cap 100% of the time, and ran at 990 of 1980 MHz"),
        (0x4, 0, None),
        (0x4C, 97, "by heat 100% of the time"),
    ],
)
def test_a_throttled_card_is_in_the_headline_with_its_worst_cause(
    gputap, start_job, card_of, bits, busy, sentence
):
    job = start_job(*JOB)
    recording = begin(gputap, job.pid, env=card_of(job, REASONS=bits, BUSY=busy))
    await_rows(gputap, recording, "gpu.max_sm_clock_mhz")
    text = text_of(gputap, recording.stop())
    assert f"GPU 1 was throttled {sentence}" in text if sentence else "was throttled" not in text


def test_a_card_without_gpm_has_its_links_and_says_what_it_lacks(gputap, start_job, card_of):
    job = start_job(*JOB)
    recording = begin(gputap, job.pid, env=card_of(job, NO_GPM=1))
    await_rows(gputap, recording, "gpu.nvlink_sent_bytes_per_s")
    process = recording.stop().only
    seen = means(process)
    assert (seen["gpu.pcie_sent_bytes_per_s"], seen["gpu.pcie_received_bytes_per_s"]) == (3072, 4096)
    assert seen["gpu.nvlink_sent_bytes_per_s"] == pytest.approx(1024e6, rel=0.2)
    assert not {"gpu.nvlink_received_bytes_per_s", "gpu.sm_active_percent"} & set(seen)
    assert "need a Hopper or later card" in lacks(process)


def test_a_call_that_hangs_holds_up_neither_the_other_figures_nor_the_end(gputap, start_job, card_of):
    job = start_job(*JOB)
    recording = begin(gputap, job.pid, env=card_of(job, HANG=1))
    await_rows(gputap, recording, "process.gpu_memory_bytes")
    await_rows(gputap, recording, "process.cpu_percent")
    process = recording.stop().only
    assert list(means(process)) == ["process.gpu_memory_bytes"] and "NVML " in lacks(process)


def test_cards_are_found_while_the_probe_serves_other_sources_only(gputap, start_job, card_of):
    job = start_job(*JOB)
    process = gputap.record("-p", job.pid, "--only", "metrics,nvtx", env=card_of(job)).only
    assert [card["uuid"] for card in process["cards"]] == [OURS]


def line(field, uuid, value, pod="trainer"):
    labels = f'gpu="0",UUID="{uuid}",device="nvidia0",modelName="NVIDIA H100 80GB HBM3",pod="{pod}"'
    return f"# HELP {field} Some words.\n# TYPE {field} gauge\n{field}{{{labels}}} {value}\n"


ANSWERS = {
    "/metrics": line("DCGM_FI_PROF_SM_ACTIVE", OTHER, 0.1)
    + line("DCGM_FI_PROF_SM_ACTIVE", OURS, 0.75)
    + line("DCGM_FI_PROF_SM_ACTIVE", OURS, 0.75, "another pod on the card")
    + line("DCGM_FI_DEV_XID_ERRORS", OURS, 79),
    "/elsewhere": line("DCGM_FI_DEV_GPU_TEMP", OTHER, 50),
    "/": "<html>GPU Exporter</html>",
    "/huge": " " * (9 * MIB),
    "/moved": "",
}


class Exporter(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers["Authorization"]))
        if self.path not in ANSWERS:
            self.server.released.wait()
            return
        self.send_response(302 if self.path == "/moved" else 200)
        self.send_header("Location", "/metrics")
        self.end_headers()
        self.wfile.write(ANSWERS[self.path].encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def exporter():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Exporter) as server:
        server.requests, server.released, server.handle_error = [], threading.Event(), lambda *_: None
        server.url = f"http://user:{PASSWORD}@127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.released.set()
        server.shutdown()


def assert_keeps_the_password(recording, report):
    assert PASSWORD not in recording.child.stdout + recording.child.stderr
    assert PASSWORD not in (report.folder / "manifest.json").read_text()


def test_an_exporter_s_fields_go_to_the_card_with_their_uuid(gputap, start_job, card_of, exporter):
    job = start_job(*JOB)
    env = card_of(job) | {"http_proxy": exporter.url, "no_proxy": ""}
    recording = begin(gputap, job.pid, "--dcgm-url", f"{exporter.url}/metrics", env=env)
    await_rows(gputap, recording, "dcgm.DCGM_FI_DEV_XID_ERRORS")
    report = recording.stop()
    active, xid = (
        figures(report.only, OURS)[f"dcgm.DCGM_FI_{name}"] for name in ("PROF_SM_ACTIVE", "DEV_XID_ERRORS")
    )
    assert (active["min"], active["samples"], xid["max"]) == (0.75, xid["samples"], 79)
    assert not figures(report.only, OTHER) and "dcgm" not in lacks(report.only)
    assert exporter.requests[0] == (
        "/metrics",
        "Basic " + base64.b64encode(f"user:{PASSWORD}".encode()).decode(),
    )
    assert "last Xid error (DCGM) 79" in text_of(gputap, report)
    assert_keeps_the_password(recording, report)


def test_an_exporter_that_fails_is_named_with_the_cause(gputap, start_job, card_of, exporter):
    reasons = {
        "/elsewhere": "has none of the process's cards",
        "/": "usually ends in /metrics",
        "/huge": "is over 8 MiB",
        "/moved": "follows no redirect",
        "/silent": "did not answer|had not answered|Timeout was reached",
    }
    job = start_job(*JOB)
    recordings = [
        begin(gputap, job.pid, "--dcgm-url", exporter.url + path, env=card_of(job)) for path in reasons
    ]
    for (path, reason), recording in zip(reasons.items(), recordings):
        # A second request shows that it is done with the first.
        count = 1 if path == "/silent" else 2
        wait_for(lambda p=path, n=count: [asked for asked, _ in exporter.requests].count(p) >= n, path)
        report = recording.stop()
        assert re.search(f"the dcgm-exporter.*({reason})", lacks(report.only))
        assert_keeps_the_password(recording, report)
    assert {asked for asked, _ in exporter.requests} == set(reasons)
