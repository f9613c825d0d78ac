"""What NVML adds to the report, `ps`, `--all-gpu` and `doctor`."""

import pytest

from gpu_jobs import CARD_UUID, assert_whole
from support import proc
from support.paths import needs_root

GIB = 1 << 30
UNKNOWN_BYTES = 2**64 - 1


def listed(ps):
    """Each row's framework, GPU and GPU memory, by pid."""
    cells = [line.partition(" /")[0].split() for line in ps.stdout.splitlines()[1:]]
    return {int(row[0]): " ".join(row[4:]) for row in cells}


@pytest.mark.parametrize(("told", "shown"), [(3 * GIB, 3 * GIB), (UNKNOWN_BYTES, None)])
def test_the_report_has_the_memory_of_the_card_in_use(gpu_job, gputap, nvml, told, shown):
    job = gpu_job()
    process = gputap.record("-p", job.pid, env=nvml({job.pid: told})).only
    assert process["cards"] == [
        {
            "id": 0,
            "name": "Double H100",
            "uuid": CARD_UUID,
            "memory_total_bytes": 80 * GIB,
            "memory_used_bytes": 20 * GIB,
            "process_memory_bytes": shown,
            "compute_major": 9,
            "compute_minor": 0,
            "sm_count": 132,
            **dict.fromkeys(["warp_size", "threads_per_sm", "registers_per_sm", "shared_bytes_per_sm"]),
        }
    ]


@pytest.mark.parametrize(("failure", "occupancy"), [("", 0.75), ("yes", None)])
def test_the_compute_capability_gives_a_kernel_its_occupancy(gpu_job, gputap, nvml, failure, occupancy):
    job = gpu_job()
    env = nvml({job.pid: GIB}) | {"DOUBLE_NVML_NO_CAPABILITY": failure}
    recording = gputap.begin("-p", job.pid, env=env).wait_until_recording()
    job.do("await-tracer launch=2")
    (kernel,) = recording.stop().only["top_kernels"]
    assert (kernel["theoretical_occupancy"], kernel["estimated_occupancy"]) == (occupancy, occupancy)


def test_when_nvml_fails_the_driver_still_names_the_card_and_doctor_says_why(gpu_job, gputap, nvml):
    job = gpu_job()
    broken = nvml({}) | {"DOUBLE_NVML_ERROR": "Driver Not Loaded"}
    (card,) = gputap.record("-p", job.pid, env=broken).only["cards"]
    assert (card["uuid"], card["memory_total_bytes"], card["memory_used_bytes"]) == (
        CARD_UUID,
        80 * GIB,
        None,
    )
    assert "NVML does not start (Driver Not Loaded)" in gputap.run("doctor", env=broken).stdout


def test_doctor_names_the_cards_and_the_driver(gputap, nvml):
    lines = [" ".join(line.split()) for line in gputap.run("doctor", env=nvml({})).stdout.splitlines()]
    assert "yes GPU memory 2 NVIDIA cards, driver 580.1.2 for CUDA 13" in lines
    assert any(line.startswith("yes kernels") for line in lines)


@needs_root
class TestInOwnPidNamespace:
    def test_ps_gives_each_gpu_user_its_card_as_nvml_numbers_it(self, inside, gpu_job, gputap, nvml):
        idle, user = gpu_job("load", wrapper=inside), gpu_job(wrapper=inside)
        ps = gputap.run("ps", wrapper=inside, env=nvml({user.inner_pid: 3 * GIB}))
        assert list(listed(ps).items()) == [(user.inner_pid, "CUDA 1 3.00 GiB"), (idle.inner_pid, "CUDA - -")]
        assert not proc.has_probe_library(user.pid)

    def test_all_gpu_records_the_gpu_users_and_no_other(self, inside, gpu_job, gputap, nvml):
        idle, *users = (gpu_job(commands, wrapper=inside) for commands in ("load", "init", "init"))
        env = nvml({user.inner_pid: GIB for user in users})
        recording = gputap.begin("--all-gpu", wrapper=inside, env=env).wait_until_recording()
        for user, count in zip(users, (3, 4)):
            user.do(f"await-tracer launch={count}")
            user.child.send("exit=0")
        by_pid = recording.report().by_pid
        assert len(by_pid) == 2 and not proc.has_probe_library(idle.pid)
        for user, count in zip(users, (3, 4)):
            assert_whole(by_pid[user.inner_pid], count)

    def test_a_foreign_pid_is_never_taken_for_the_process_of_that_number(self, inside, gpu_job, gputap, nvml):
        bystander, user = gpu_job("load", wrapper=inside), gpu_job(wrapper=inside)
        options = {"wrapper": inside, "env": nvml({bystander.inner_pid: 3 * GIB})}
        ps = gputap.run("ps", **options)
        assert listed(ps) == {user.inner_pid: "CUDA ? ?", bystander.inner_pid: "CUDA - -"}
        assert "another pid namespace" in ps.stderr
        assert "--pid=host" in gputap.run("doctor", **options).stdout
        process = gputap.record("--all-gpu", **options).only
        assert process["pid"] == user.inner_pid and not proc.has_probe_library(bystander.pid)
        (card,) = process["cards"]
        assert (card["memory_used_bytes"], card["process_memory_bytes"]) == (20 * GIB, None)
