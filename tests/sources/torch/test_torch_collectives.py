"""Collectives of two gloo ranks under torchrun, recorded live."""

from pathlib import Path

import pytest
from torch_played import ONLY_TORCH, QUIET, python_of, shared_tools

JOB = Path(__file__).with_name("torch_collectives.py")
MATCHED = (
    "SELECT operation, bytes, group_name, group_size, count(*) AS count FROM collectives"
    " WHERE ranks_seen = 2 GROUP BY ALL ORDER BY ALL"
)


@pytest.fixture(scope="module")
def captures(tmp_path_factory):
    """By source: the report, and the matched collectives."""
    orders = tmp_path_factory.mktemp("ranks") / "orders"
    orders.touch()
    with shared_tools(tmp_path_factory) as (start, gputap):
        torchrun = (
            "-m",
            "torch.distributed.run",
            "--standalone",
            "--local-addr=127.0.0.1",
            "--nproc-per-node=2",
        )
        launcher = start(
            python_of("torch"), *torchrun, JOB, orders, env={**QUIET, "GLOO_SOCKET_IFNAME": "lo"}
        )
        launcher.wait_for_line("ready", 2)
        found = {}
        for rounds, source in enumerate(("shapes", "torch"), 1):
            recording = gputap.begin("-p", launcher.pid, *ONLY_TORCH, source).wait_until_recording()
            orders.write_text("\n" * rounds)
            launcher.wait_for_line("done", 2 * rounds)
            report = recording.stop()
            found[source] = report, [tuple(row.values()) for row in gputap.query(report.folder, MATCHED)]
    return found


def test_with_shapes_each_collective_has_its_kind_bytes_and_group(captures):
    assert captures["shapes"][1] == [
        ("all_gather", 2 * 30 * 8, "1", 2, 1),
        ("all_reduce", 7 * 8, "1", 2, 1),
        ("all_reduce", 9 * 8, "0", 2, 1),
        ("all_reduce", 1000 * 4, "0", 2, 8),
        ("barrier", None, "0", 2, 1),
    ]


def test_torch_alone_gives_kind_and_bytes(captures):
    assert ("all_reduce", 1000 * 4, None, 8) in [row[:3] + row[4:] for row in captures["torch"][1]]


@pytest.mark.parametrize("source", ["shapes", "torch"])
def test_the_late_rank_is_the_straggler(captures, source):
    assert captures[source][0]["collectives"]["straggler"]["rank"] == 1
