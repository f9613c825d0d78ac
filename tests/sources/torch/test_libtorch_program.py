"""A C++ program that links libtorch, and releases of libtorch that gputap does not recognise."""

import pytest
from torch_played import ONLY_TORCH, QUIET

from support.paths import BUILD, dependency

FOLDER = BUILD / "tests/sources/torch"
SERVER = FOLDER / "libtorch_server"
SPECS = (
    "SELECT n.text AS name, in_bytes, g.text AS group_name, group_size, r.text AS ranks, sequence"
    " FROM spans s JOIN names n ON n.id = s.name_id JOIN collective_specs c ON c.id = s.collective_id"
    " LEFT JOIN names g ON g.id = c.group_id LEFT JOIN names r ON r.id = c.group_ranks_id ORDER BY start_ns"
)


@pytest.fixture(autouse=True)
def needs_libtorch():
    dependency("torch")


def record_requests(gputap, job, count):
    recording = gputap.begin("-p", job.pid, *ONLY_TORCH, "shapes").wait_until_recording()
    for _ in range(count):
        assert job.ask("", "done") == "5"
    return recording.stop()


def test_each_capture_has_exactly_its_own_operators_flops_and_collectives(gputap, start_job):
    job = start_job(SERVER, env=QUIET)
    for count in (3, 1):
        report = record_requests(gputap, job, count)
        assert {row["name"]: row["count"] for row in report.only["top_operators"]}["aten::mm"] == count
        assert report.only["arithmetic"]["flops"] == count * 2 * 3 * 5 * 7
    assert [tuple(row.values()) for row in gputap.query(report.folder, SPECS)] == [
        ("record_param_comms", 0, "7", 3, "[2, 6, 10]", 41 + 1),
        ("nccl:all_reduce", 200, None, 0, None, 0),
        ("record_param_comms", 0, "7", 3, "[2, 6, 10]", 0),
        ("nccl:send", 200, None, 0, None, 0),
    ]
    assert "libtorch_cpu.so" in gputap.run("doctor", "-p", job.pid, status=None).stdout
    assert job.finish() == 0


def test_a_program_may_exit_during_the_capture(gputap, start_job):
    job = start_job(SERVER, env=QUIET)
    recording = gputap.begin("-p", job.pid, *ONLY_TORCH, "shapes").wait_until_recording()
    job.send("")
    assert job.finish() == 0
    assert recording.report().only["arithmetic"]["calls"] == 1


@pytest.mark.parametrize(
    ("change", "torch_state", "reason"),
    [
        ("NO_SYMBOLS", "unavailable", "as PyTorch 1 does"),
        ("MOVED_INPUTS", "unavailable", "does not recognise the members of RecordFunction"),
        ("MOVED_SIZES", "on", "does not recognise TensorImpl"),
    ],
)
def test_what_is_not_recognised_stays_off_and_says_so(gputap, start_job, change, torch_state, reason):
    job = start_job(SERVER, env={**QUIET, "LD_PRELOAD": FOLDER / f"libtorch_cpu_{change}.so"})
    sources = record_requests(gputap, job, 1).only["sources"]
    assert (sources["torch"]["state"], sources["shapes"]["state"]) == (torch_state, "unavailable")
    assert (sources["torch"]["events"] > 0) == (torch_state == "on")
    assert reason in sources["shapes"]["reason"] and "use PyTorch 2.1" in sources["shapes"]["reason"]
    assert job.finish() == 0


def test_a_process_without_pytorch_says_so(gputap, start_job):
    job = start_job("sh", "-c", "echo ready; read line")
    source = gputap.record("-p", job.pid, *ONLY_TORCH, "torch").only["sources"]["torch"]
    assert source["state"] == "unavailable" and "has not loaded PyTorch" in source["reason"]
