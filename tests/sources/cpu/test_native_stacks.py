"""One capture of a C++ program without frame pointers, whose stacks, shares and waits are known."""

import contextlib
import subprocess
import types
from pathlib import Path

import pytest
from cpu_jobs import MS, blocked, built, has, of_thread, on_cpu, play, schedstat, stacks

from support.child import Child
from support.gputap import Gputap
from support.paths import needs_root

pytestmark = needs_root

SCENES = [
    "shares",
    "callback",
    "vdso",
    "kernel",
    "signalled",
    "deep",
    "too_deep",
    "generated",
    "naps",
    "blinks",
]


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    with contextlib.ExitStack() as children:

        def start(*command, **options):
            child = Child(command, tmp_path_factory.mktemp("output"), **options)
            children.callback(child.end)
            return child

        gputap = Gputap(start, tmp_path_factory.mktemp("profiles"))
        job = start(built("known_stacks"))
        job.wait_for_line("ready")
        plugins = [f"plugin {built(f'lib{name}.so')}" for name in ("first", "second", "stripped")]
        report = play(gputap, job, *SCENES, *plugins, "locks", "rivals")
        yield types.SimpleNamespace(
            gputap=gputap,
            report=report,
            process=report.only,
            stacks=stacks(gputap, report),
            schedstat=schedstat(job.pid),
            threads={thread["name"]: thread for thread in report.only["cpu_threads"]},
            text=gputap.run("report", report.folder).stdout,
        )


def test_samples_split_as_the_work_does(capture):
    three, one = (on_cpu(capture.stacks, "shares", f"work<{parts}>", "spin") for parts in (3, 1))
    assert three / (three + one) == pytest.approx(0.75, abs=0.15)
    lost_ns = capture.process["sources"]["cpu"]["dropped"] * 4 * MS
    assert 400 * MS - lost_ns < three + one < 700 * MS


@pytest.mark.parametrize(
    ("thread", "frames"),
    [
        ("callback", ["callback", "qsort_r", "compare", "spin"]),
        ("signalled", ["signalled", "raise", "handler", "brief", "spin"]),
        ("deep", ["descend"] * 51 + ["brief", "spin"]),
    ],
)
def test_stacks_lead_through_libc_signal_frames_and_depth(capture, thread, frames):
    spinning = [stack for stack in of_thread(capture.stacks, thread) if stack.frames[-1] == "spin"]
    start = of_thread(capture.stacks, "shares")[0].frames[0]
    assert spinning
    assert [stack for stack in spinning if not has(stack, start, *frames)] == []


def test_the_vdso_is_unwound(capture):
    rows = capture.gputap.query(
        capture.report.folder,
        "SELECT stack_id FROM native_stack_frames GROUP BY ALL "
        "HAVING bool_or(depth = 0 AND file = '[vdso]') AND bool_or(function = 'scenes::vdso()')",
    )
    assert rows


def test_time_in_the_kernel_goes_to_the_call_that_entered_it(capture):
    mapping = [stack for stack in capture.stacks if stack.frames[-2:] == ["kernel", "mmap"]]
    assert sum(stack.kernel_ns for stack in mapping) > 0.6 * on_cpu(mapping) > 0


def test_a_stack_that_is_cut_says_so(capture):
    deep = [stack for stack in of_thread(capture.stacks, "too_deep") if stack.frames[-1] == "spin"]
    assert {stack.frames[0] for stack in deep} == {"[outer frames cut]"}
    assert capture.process["cpu_time"]["cut_ns"] >= on_cpu(deep)
    assert "were too deep" in capture.text


def test_the_caller_of_code_without_rules_is_marked_as_a_guess(capture):
    generated = [stack for stack in capture.stacks if stack.frames[-1] == "[generated code]"]
    assert generated
    assert {stack.frames[-2] for stack in generated} == {"[caller guessed]"}


def test_libraries_that_come_and_go_keep_their_own_names(capture):
    inner = {
        stack.tid: stack.frames[-1]
        for stack in sorted(capture.stacks, key=lambda stack: stack.on_cpu_ns)
        if stack.frames[-3:-1] == ["plugin", "plugin_enter"]
    }
    names = sorted(name.split("+0x")[0] for name in inner.values())
    assert names == ["inside_first", "inside_second", "libstripped.so"]


def test_sleeps_have_their_length_and_their_stack(capture):
    naps = capture.gputap.query(
        capture.report.folder,
        "SELECT duration_ns, queued_ns FROM thread_waits JOIN thread_names USING (tid) WHERE name = 'naps' "
        "AND function = '[clock_nanosleep]' ORDER BY start_ns DESC LIMIT 2",
    )
    assert len(naps) == 2
    for nap in naps:
        assert nap["duration_ns"] - nap["queued_ns"] == pytest.approx(50 * MS, abs=10 * MS)
        assert nap["duration_ns"] > 49 * MS


def test_sleeps_shorter_than_a_look_are_estimated(capture):
    assert blocked(capture.stacks, "blinks", "nap", "usleep") > 0.3 * 600 * 0.3 * MS
    assert blocked(of_thread(capture.stacks, "blinks")) <= capture.threads["blinks"]["blocked_ns"]


def test_a_lock_wait_names_who_wanted_the_lock(capture):
    assert 100 * MS < blocked(capture.stacks, "take", "pthread_mutex_lock", "[futex]") < 400 * MS


def test_two_threads_on_one_core_have_the_scheduler_s_own_times(capture):
    for name in ("rivals", "rival"):
        thread = capture.threads[name]
        on_cpu_ns, queued_ns, switches = capture.schedstat[name]
        # What a new thread does before it is first seen is missing.
        assert 0.7 * on_cpu_ns < thread["on_cpu_ns"] <= on_cpu_ns
        assert 0.7 * queued_ns < thread["queued_ns"] <= queued_ns
        assert thread["switches"] <= switches
        [waits] = capture.gputap.query(
            capture.report.folder,
            f"SELECT sum(queued_ns) AS ns FROM thread_waits WHERE tid = {thread['tid']}",
        )
        assert int(waits["ns"]) == pytest.approx(thread["queued_ns"], rel=0.2)
    assert "was ready to run but had no CPU" in " ".join(capture.text.split())


def test_the_waits_of_a_thread_do_not_overlap(capture):
    assert not capture.gputap.query(
        capture.report.folder,
        "FROM cpu_waits QUALIFY start_ns < lag(end_ns) OVER (PARTITION BY tid ORDER BY start_ns, end_ns)",
    )


def test_the_report_opens_with_the_hottest_function(capture):
    top = capture.process["top_native"][0]
    assert (top["function"], top["library"]) == ("scenes::spin(long)", str(built("known_stacks").resolve()))
    assert top["self_ns"] == top["total_ns"] == on_cpu(capture.stacks, "spin")
    libraries = capture.process["top_libraries"]
    assert libraries[0]["library"] == top["library"]
    assert sum(library["self_ns"] for library in libraries) == capture.process["cpu_time"]["sampled_ns"]
    assert "of that in scenes::spin (known_stacks)." in " ".join(capture.text.split("\n\n")[0].split())


def test_flame_graphs_hold_the_report_s_time(capture):
    def folded(kind):
        arguments = ("--format", "folded", "--stacks", kind, "-o", "-")
        lines = capture.gputap.run("export", capture.report.folder, *arguments).stdout.splitlines()
        assert " ()" not in "".join(lines)
        return lines, sum(int(line.rsplit(" ", 1)[1]) for line in lines)

    lines, total_ns = folded("cpu")
    assert total_ns == capture.process["cpu_time"]["sampled_ns"]
    assert any(line.startswith("[thread kernel];") and ";[kernel] " in line for line in lines)
    threads = capture.process["cpu_threads"]
    off_cpu_ns = sum(thread["queued_ns"] + thread["blocked_ns"] for thread in threads)
    assert folded("off-cpu")[1] == pytest.approx(off_cpu_ns, abs=1000)


def test_pprof_reads_both_kinds(capture, tmp_path):
    capture.gputap.run("export", capture.report.folder, "--format", "pprof", "-o", tmp_path / "cpu.pb.gz")
    pprof = next(Path("/usr/lib").glob("go-*/pkg/tool/*/pprof"), None) or pytest.skip("Go is not installed")
    for kind, top in (("cpu_time", "scenes::spin"), ("off_cpu_time", "[pause]")):
        command = [pprof, "-top", "-nodecount=1", f"-sample_index={kind}", tmp_path / "cpu.pb.gz"]
        assert top in subprocess.check_output(command, text=True).splitlines()[-1]
