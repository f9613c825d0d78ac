"""One capture of known calls on each CPython."""

from types import SimpleNamespace

import pytest
from pycalls_played import ONLY_PYCALLS, SCENES, Calls, each_python, lasting_tools, path_of, play

from support import proc

pytestmark = each_python

RECORDED = """plain generators coroutines late_threads early_return recycled_code oddly_named deep garbage
old_hooks new_hooks hooks forked set_lasting_hook""".split()  # noqa: SIM905


@pytest.fixture(scope="module")
def played(python, tmp_path_factory):
    with lasting_tools(tmp_path_factory) as (start, gputap):
        job = start(python, SCENES)
        job.wait_for_line("ready")
        before = {scene: play(job, scene) for scene in ("plain", "old_hooks", "new_hooks", "hooks")}
        recording = gputap.begin("-p", job.pid, *ONLY_PYCALLS, "--step-at", "__main__:stepped")
        recording.wait_until_recording()
        during = {scene: play(job, scene) for scene in RECORDED}
        report = recording.stop()
        proc.assert_let_go(job.pid)
        after = {scene: play(job, scene) for scene in ("clear_lasting_hook", "old_hooks", "hooks")}
        assert job.finish() == 0, job
        process = report.by_pid[job.pid]
        calls = Calls(gputap, report)
        return SimpleNamespace(before=before, during=during, after=after, process=process, calls=calls)


def test_every_call_is_stored_and_none_dropped(played):
    source = played.process["sources"]["pycalls"]
    assert (source["state"], source["reason"], source["dropped"]) == ("on", "", 0)
    assert source["events"] == len(played.calls)
    assert all(source["start_ns"] <= c["start_ns"] <= c["end_ns"] <= source["end_ns"] for c in played.calls)


def test_calls_and_exceptions_nest_as_written(played):
    assert played.calls.tree("plain") == {
        "branch": 300,
        "branch leaf": 600,
        "__init__": 300,
        "__getitem__": 300,
        "width": 300,
        "passes_failure_on": 300,
        "passes_failure_on fails": 300,
    }


def test_each_run_of_a_generator_is_a_call(played):
    assert played.calls.tree("generators") == {
        "delegates": 3,
        "delegates counts": 3,
        "delegates counts leaf": 2,
        "counts": 2,
        "counts leaf": 1,
        "suspended_before": 1,
    }


def test_each_run_of_a_coroutine_is_a_call(played):
    assert played.calls.tree("coroutines") == {"awaits": 3, "awaits naps": 2, "is_cancelled": 2}


def test_threads_that_start_later_are_traced_from_their_first_call(played):
    calls = played.calls.named("late_work")
    assert sorted(call["tid"] for call in calls) == sorted(played.during["late_threads"])
    assert {call["caller"]["caller"]["caller"]["short"] for call in calls} == {"_bootstrap"}


def test_a_frame_that_was_running_ends_when_it_returns(played):
    [inner], noted = played.calls.named("early_inner"), played.during["early_return"]
    assert (inner["tid"], path_of(inner)) == (noted["tid"], ["early_outer", "early_inner"])
    assert inner["start_ns"] < noted["before_ns"] < inner["end_ns"] < noted["after_ns"]


def test_frames_that_never_return_end_with_the_capture(played):
    [main], [outer] = played.calls.named("main"), played.calls.named("early_outer")
    assert path_of(main) == ["<module>", "main"]
    assert main["tid"] == played.process["pid"]
    assert main["end_ns"] == outer["end_ns"] == played.process["sources"]["pycalls"]["end_ns"]


def test_code_at_a_reused_address_keeps_its_own_name(played):
    files = [
        call["file"] for call in played.calls.named("leaf") if call["caller"]["short"] == "recycled_code"
    ]
    assert files == [f"<made {number}>" for number in range(9000)]


def test_a_file_name_need_not_be_unicode(played):
    [call] = [call for call in played.calls.named("leaf") if call["caller"]["short"] == "oddly_named"]
    assert call["file"] == "odd \\udcff \u00e9\n.py"


def test_deep_recursion_is_whole(played):
    calls = played.calls.named("recurse")
    assert len(calls) == path_of(calls[-1]).count("recurse") == 1501


def test_a_collection_is_a_span_with_its_outcome(played):
    noted = played.during["garbage"]
    [pause] = [
        c for c in played.calls if noted["before_ns"] < c["start_ns"] < noted["after_ns"] and c["args"]
    ]
    assert (pause["name"], pause["caller"]["short"]) == ("garbage collection, generation 2", "garbage")
    assert pause["args"] == {"generation": 2, "collected": noted["collected"]}
    assert noted["collected"] == 77


def test_the_report_sums_the_spans(played):
    pauses = [call for call in played.calls if call["file"] == "<gc>"]
    lengths = [call["end_ns"] - call["start_ns"] for call in pauses]
    summary = played.process["gc"]
    assert (summary["count"], summary["total_ns"], summary["max_ns"]) == (
        len(pauses),
        sum(lengths),
        max(lengths),
    )
    assert summary["collected"] == sum(call["args"]["collected"] for call in pauses)
    assert sum(row["count"] for row in summary["generations"]) == len(pauses)
    [main] = played.calls.named("main")
    [row] = [row for row in played.process["traced_python"] if row["function"] == "main"]
    inside_ns = sum(call["end_ns"] - call["start_ns"] for call in played.calls if call["caller"] is main)
    assert (row["count"], row["total_ns"]) == (1, main["end_ns"] - main["start_ns"])
    assert row["self_ns"] == row["total_ns"] - inside_ns
    assert "hot_line" in played.process["top_python"][0]


def test_hooks_that_the_job_had_set_get_the_same_events(played):
    events, *are_kept = played.before["old_hooks"]
    assert {"call", "line", "return", "c_call"} <= {event for _, event in events} and all(are_kept)
    assert played.during["old_hooks"] == played.after["old_hooks"] == played.before["old_hooks"]
    assert played.calls.tree("run")["hooked_work branch leaf"] == 2


def test_the_job_can_set_and_clear_hooks_meanwhile(played):
    assert played.during["new_hooks"] == played.before["new_hooks"]
    assert played.calls.tree("new_hooks") == {
        "hooked_work": 4,
        "hooked_work branch": 4,
        "hooked_work branch leaf": 8,
        "clears_hook": 1,
        "calls_of_leaf": 1,
    }
    assert played.after["clear_lasting_hook"] == ["call", "return"]


def test_nothing_is_left_in_the_interpreter(played):
    assert played.process["detach"]["state"] == "clean"
    assert played.after["hooks"] == played.before["hooks"]
    unchanged = {key for key, value in played.before["hooks"].items() if played.during["hooks"][key] == value}
    assert unchanged <= {"bytecode"}, "which the job's own hook has instrumented"


def test_a_forked_child_has_no_hooks(played):
    hooks, status = played.during["forked"]
    alone = {"threads": 1, "trace_hooks": [None]}
    assert (hooks, status) == ({key: alone.get(key, old) for key, old in played.before["hooks"].items()}, 0)
