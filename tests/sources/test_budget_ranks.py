"""record --budget on real PyTorch ranks."""

from pathlib import Path

from support.paths import dependency


def test_ranks_keep_the_same_steps_and_no_operator_outlasts_its_burst(start_job, gputap, tmp_path):
    script = Path(__file__).with_name("budget_ranks.py")
    job = start_job(
        dependency("torch/bin/python"), script, tmp_path / "meet", env={"GLOO_SOCKET_IFNAME": "lo"}
    )
    options = ("--budget", "40%", "--with", "shapes", "--step-at", "__main__:step")
    report = gputap.begin("-p", job.pid, *options, duration="12s").wait_for_bursts(3).stop()
    ranks = gputap.query(
        report.folder,
        """SELECT b.index, b.process, b.steps, count(s.name) AS ranges, min(substr(s.name, 6)::INT) AS first
           FROM bursts b JOIN named_spans s ON s.process = b.process AND s.name LIKE 'step %'
               AND s.start_ns BETWEEN b.start_ns AND b.end_ns
           WHERE b.index < 3 GROUP BY ALL ORDER BY b.index, b.process""",
    )
    assert len(ranks) == 6
    for one, other in zip(ranks[::2], ranks[1::2], strict=True):
        # A rank that is kept from its core may end a step after the burst.
        assert abs(one["first"] - other["first"]) <= 1 and abs(one["steps"] - other["steps"]) <= 2
    # One that was open as a burst ended would show in the next.
    assert all(rank["steps"] <= rank["ranges"] <= rank["steps"] + 2 for rank in ranks)
    for process in report["processes"]:
        # Modules are not watched in the rests, and are again in each burst.
        third = process["budget"]["bursts"][2]
        steps = [step for step in process["steps"] if step["start_ns"] < third["end_ns"]]
        assert steps[-1]["start_ns"] >= third["start_ns"] and steps[-1]["phases"]["forward"]["host_ns"] > 0
        assert process["sources"]["torch"]["dropped"] == 0 and process["detach"]["state"] == "clean"
    assert job.status is None
