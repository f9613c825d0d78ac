"""The thread that loads the probe notices nothing, whatever it was doing."""

import ctypes.util
import errno
import signal
import sys

import pytest

import tripwire
from live_jobs import QUICK, assert_probe_ran, built, wait_until_asleep
from support import proc
from support.waiting import wait_for

COMPUTING = ["malloc", "dlopen", "registers"]
WAITING = ["nanosleep", "poll", "select", "epoll_wait", "futex", "read", "accept", "write", "send"]
ALONE = [*COMPUTING, *WAITING, "threads", "fork", "storm malloc", "storm registers", "storm read"]


def attach(gputap, job, times=8):
    for _ in range(times):
        recording = gputap.begin("-p", job.pid, *QUICK, duration="1ms")
        recording.child.wait()
        job.assert_advances()
        assert_probe_ran(recording.report().only)


def footprint(job):
    wait_for(lambda: len(proc.threads(job.pid)) == job.thread_count, "the probe's thread to end")
    # The least of several looks, as the job's own library and sockets come and go.
    looks = []
    for _ in range(20):
        job.assert_advances()
        status = proc.status(job.pid)
        sizes_kib = [int(status[name].split()[0]) for name in ("VmSize", "RssAnon")]
        looks.append([len(proc.descriptors(job.pid)), len(proc.mappings(job.pid)), *sizes_kib])
    return dict(zip(["descriptors", "mappings", "mapped_kib", "resident_kib"], map(min, zip(*looks))))


@pytest.mark.soak
def test_500_attaches_change_no_result_and_leave_nothing_behind(hammer, gputap):
    # glibc would give a new thread an arena of its own whenever the last one's is still in use.
    job = hammer(*COMPUTING, "malloc", "dlopen", *WAITING, env={"MALLOC_ARENA_MAX": 2})
    attach(gputap, job, 10)
    before = footprint(job)
    attach(gputap, job, 490)
    after = footprint(job)
    # A page or a descriptor lost with each attach would be above these. glibc keeps up to 40 MiB of stacks.
    slack = {"descriptors": 2, "mappings": 12, "mapped_kib": 41 * 1024, "resident_kib": 1024}
    assert all(after[name] <= before[name] + slack[name] for name in slack), (before, after)
    job.assert_unharmed()


@pytest.mark.soak
@pytest.mark.parametrize("activities", ALONE)
def test_the_only_thread_of_a_job_can_be_borrowed(hammer, gputap, activities):
    job = hammer(*activities.split())
    attach(gputap, job)
    job.assert_unharmed()


@pytest.mark.soak
@pytest.mark.parametrize("activities", ["malloc", "storm malloc", "malloc malloc dlopen"])
def test_a_job_with_jemalloc_can_be_borrowed_from(hammer, gputap, activities):
    library = ctypes.util.find_library("jemalloc") or pytest.skip("libjemalloc is not installed")
    job = hammer(*activities.split(), env={"LD_PRELOAD": library, "MALLOC_CONF": "narenas:1,tcache:false"})
    attach(gputap, job)
    job.assert_unharmed()


@pytest.mark.soak
@pytest.mark.parametrize("activities", ["malloc malloc dlopen dlopen", "setuid malloc", "setuid read"])
def test_threads_that_contend_for_locks_do_not_deadlock(hammer, gputap, activities):
    job = hammer(*activities.split(), env={"MALLOC_ARENA_MAX": 1})
    attach(gputap, job)
    job.assert_unharmed()


@pytest.mark.soak
@pytest.mark.parametrize("version", ["2.17", "2.28"])
@pytest.mark.parametrize("activities", ["malloc dlopen registers", "nanosleep"])
def test_the_probe_loads_on_an_old_glibc(hammer, gputap, version, activities):
    job = hammer(*activities.split(), program=f"hammer-glibc{version}")
    assert any(f"/libc-{version}.so" in line for line in proc.mappings(job.pid))
    attach(gputap, job)
    job.assert_unharmed()


@pytest.mark.parametrize("call", ["nanosleep", "poll", "ppoll", "select", "sem_timedwait"])
def test_a_timed_wait_is_neither_cut_short_nor_started_over(start_job, gputap, call):
    job = wait_until_asleep(start_job(built("waiter"), call, 1200))

    def attach_and_look():
        """A wait that started over each time would never end."""
        assert_probe_ran(gputap.record("-p", job.pid, *QUICK, duration="1ms").only)
        return job.lines("waited_ms")

    assert int(wait_for(attach_and_look, "the wait to end")[0]) >= 1200
    assert job.lines("result") == ["0"]


def test_a_wait_whose_timeout_would_start_over_is_left_alone(start_job, gputap):
    job = wait_until_asleep(start_job(built("waiter"), "epoll_wait", 3_600_000))
    sleeps = proc.status(job.pid)["voluntary_ctxt_switches"]
    assert "a wait that a stop would prolong" in gputap.begin("-p", job.pid).failure()
    assert proc.status(job.pid)["voluntary_ctxt_switches"] == sleeps


def test_an_event_loop_is_borrowed_just_as_it_begins_a_wait(start_job, gputap):
    loop = "import select\nprint('ready', flush=True)\nwhile True: select.epoll().poll(0.3)"
    assert_probe_ran(gputap.record("-p", start_job(sys.executable, "-c", loop).pid).only)


@pytest.mark.parametrize(
    ("call", "number", "result"),
    [
        ("nanosleep", signal.SIGUSR2, -errno.EINTR),
        ("epoll_wait", signal.SIGUSR2, -errno.EINTR),
        ("read", signal.SIGUSR1, -errno.EINTR),
        ("read", signal.SIGUSR2, 1),
    ],
    ids=["nanosleep", "epoll_wait", "read", "read with SA_RESTART"],
)
@pytest.mark.soak
def test_a_signal_at_any_step_acts_as_it_would_without_gputap(start_job, gputap, call, number, result):
    def signal_at(step):
        job = wait_until_asleep(start_job(built("waiter"), call, *([-1] if call == "epoll_wait" else [])))
        recording = gputap.begin(
            "-p", job.pid, *QUICK, duration="1ms", env=tripwire.armed(step, number, job.pid)
        )
        assert_probe_ran(recording.report().only)
        if tripwire.has_tripped(recording.child):
            job.wait_for_line("handled")
            job.send("x")
            assert job.wait_for_line("result") == str(result), f"step {step}"
            assert job.finish() == 0 and len(job.lines("handled")) == 1
        return recording.child

    tripwire.at_every_step(signal_at)


def test_signal_masks_and_handlers_are_unchanged(worker, gputap):
    def signal_state():
        status = proc.status(worker.pid)
        # glibc takes signal 33 for itself when a process starts its first thread.
        return [int(status[name], 16) & ~(1 << 32) for name in ("SigBlk", "SigIgn", "SigCgt")]

    worker.ask("signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1, signal.SIGBUS])", "value")
    before = signal_state()
    assert_probe_ran(gputap.record("-p", worker.pid).only)
    assert signal_state() == before


def test_the_probe_takes_no_signal_that_the_job_blocks(worker, gputap):
    recording = gputap.begin("-p", worker.pid).wait_until_recording()
    worker.ask("signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])", "value")
    worker.signal(signal.SIGTERM)
    assert_probe_ran(recording.stop().only)
    assert worker.ask("int(signal.sigwait([signal.SIGTERM]))", "value") == "15"
