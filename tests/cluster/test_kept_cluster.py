"""What the cluster's rules say of the fault zoo's captures, beyond their rule and line."""

import pytest

from support.paths import ROOT


@pytest.mark.parametrize(
    ("job", "ranks", "title", "evidence"),
    [
        ("hot_card", [1], "its card is throttled", "too hot"),
        ("loading_rank", [1], "its host is late, in `Shard.__iter__`", "`DataLoader` has no workers"),
        ("logging_rank", [1], "its host is late, in `histogram`", "came last to 10 of its 10"),
        ("shaped_link", [1], "The link of rank 1 is slow", "from rank 1 to rank 0"),
        (
            "lone_barrier",
            [0],
            "ranks 1-2 are waiting in the backward pass",
            "c10d::Reducer::finalize_backward",
        ),
    ],
)
def test_one_finding_names_the_rank_and_the_reason(gputap, job, ranks, title, evidence):
    first, *others = gputap.report(ROOT / "tests/fixtures/zoo" / job / "faulty")["findings"]
    assert first["ranks"] == ranks
    assert title in first["title"]
    assert any(evidence in item["text"] for item in first["evidence"])
    # gloo's own time shows with a GPU, in the twin too.
    assert {other["rule"] for other in others} <= {"exposed_comm"}
