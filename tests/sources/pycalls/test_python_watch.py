"""Watching named functions, on each CPython."""

import json
import subprocess

import pytest
from pycalls_played import HERE, each_python, two_pythons

from support.paths import BUILD
from support.waiting import PATIENCE_S

WATCHER = BUILD / "tests/sources/pycalls/libwatcher.so"
NO_MODULE, NO_FUNCTION, FOUND = range(3)


def run(python, *arguments):
    done = subprocess.run(
        [python, *arguments], capture_output=True, text=True, timeout=PATIENCE_S, check=False
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def seen(python):
    return json.loads(run(python, "-X", "dev", HERE / "watch_scenes.py", WATCHER, "0"))


def calls(*each):
    return [line for name, x, result in each for line in (f"enter {name} {x}", f"leave {name} {result}")]


@each_python
class TestWatch:
    def test_a_call_gives_its_argument_and_result(self, seen):
        assert seen["plain"] == calls(("plain", 1, 2))
        assert seen["arguments"] == calls(("captures", 5, 5), ("variadic", (1, 2), 2))

    def test_an_exception_leaves_without_a_result(self, seen):
        assert seen["raising"] == calls(("fails", 1, "-"))

    def test_a_function_is_found_behind_its_decorators(self, seen):
        assert seen["decorated"] == calls(("decorated", 1, 1))

    def test_methods_are_seen_however_they_are_reached(self, seen):
        names = ["Engine.bound", "Engine.static", "Engine.inherited", "alias"]
        assert seen["methods"] == calls(*((name, x, x) for x, name in enumerate(names, 1)))

    def test_inner_functions_are_seen_whenever_they_were_made(self, seen):
        assert seen["nested"] == calls(("maker.<locals>.nested", 1, 1), ("maker.<locals>.nested", 2, 2))

    def test_a_generator_or_coroutine_is_one_call(self, seen):
        assert seen["resuming"] == calls(("yields", 1, "over"), ("awaits", 2, 2))

    def test_a_dropped_function_is_unseen_until_resumed(self, seen):
        assert seen["dropped"] == calls(("once", 1, 1))
        assert seen["resumed"] == calls(("once", 3, 3))

    def test_functions_that_come_later_are_found(self, seen):
        assert seen["late"] == calls(("late_module:late", 1, 1), ("defined_later", 2, 2))

    def test_what_is_missing_is_told_apart(self, seen):
        missing = {name: finding for name, finding in seen["findings"].items() if finding != FOUND}
        assert missing == {"misnamed": NO_FUNCTION, "Engine.absent": NO_FUNCTION, "absent:name": NO_MODULE}

    def test_a_task_runs_with_the_gil(self, seen):
        assert seen["task"] == ["task plain little"]

    def test_deep_recursion_survives_and_the_watch_goes_on(self, seen):
        assert seen["recursion"] == calls(("plain", 1, 2))

    def test_nothing_is_left(self, seen):
        assert seen["after"] == seen["after_tracing"] == seen["before"] != seen["during"]
        assert seen["ending"] == ["release plain -"]

    def test_a_watch_slows_no_line(self, seen):
        assert not any(seen["during"].get("trace_hooks", [])) and not seen["during"].get("slow_mode")
        assert seen["during"].get("bytecode", [])[1:] == seen["before"].get("bytecode", [])[1:]


@pytest.mark.soak
@two_pythons
def test_a_hundred_cycles_leave_nothing(python):
    seen = json.loads(run(python, HERE / "watch_scenes.py", WATCHER, "100"))
    assert seen["cycles"] == [3] * 100
    assert seen["after_cycles"] == seen["before"]
    assert seen["growth"] < 50
