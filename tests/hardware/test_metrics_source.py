"""The source `metrics` on a real GPU, against nvidia-ml-py."""

import pytest

JOB = """
import select, sys, torch
x = torch.randn(4096, 4096, device="cuda", dtype=torch.bfloat16)
(x @ x).sum().item()
print("ready", flush=True)
while not select.select([sys.stdin], [], [], 0)[0]:
    for _ in range(20):
        x @ x
    torch.cuda.synchronize()
"""
LIGHT = ("--preset", "light")


def test_a_busy_card_s_figures_agree_with_nvidia_s_own_binding(gputap, start_job):
    nvml = pytest.importorskip("pynvml")
    nvml.nvmlInit()
    job = start_job("python3", "-c", JOB)
    report = gputap.record("-p", job.pid, *LIGHT, duration="1500ms")
    print(gputap.run("report", report.folder).stdout)
    (uuid,) = (card["uuid"] for card in report.only["cards"])
    card = nvml.nvmlDeviceGetHandleByUUID(uuid)
    seen = {row["name"]: row["mean"] for row in report.only["metrics"] if row["series"] == uuid}
    print(seen, report.only["sources"]["metrics"])
    assert seen["gpu.power_limit_watts"] == nvml.nvmlDeviceGetEnforcedPowerLimit(card) / 1000
    assert seen["gpu.max_sm_clock_mhz"] == nvml.nvmlDeviceGetMaxClockInfo(card, nvml.NVML_CLOCK_SM)
    assert seen["gpu.memory_clock_mhz"] == nvml.nvmlDeviceGetClockInfo(card, nvml.NVML_CLOCK_MEM)
    assert seen["gpu.temperature_celsius"] == pytest.approx(nvml.nvmlDeviceGetTemperature(card, 0), abs=15)
    assert seen["gpu.power_watts"] == pytest.approx(nvml.nvmlDeviceGetPowerUsage(card) / 1000, rel=0.6)
    assert seen["gpu.utilisation_percent"] > 50
    if nvml.nvmlGpmQueryDeviceSupport(card).isSupportedDevice:
        assert 5 < seen["gpu.tensor_active_percent"] <= seen["gpu.sm_active_percent"] <= 100
        short = gputap.record("-p", job.pid, *LIGHT).only
        assert {"gpu.sm_active_percent", "process.cpu_percent"} <= {row["name"] for row in short["metrics"]}
    assert job.finish() == 0
