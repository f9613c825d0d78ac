#include "probe/lifecycle.h"

#include "base/clock.h"
#include "probe/libraries.h"
#include "unit.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static _Atomic bool forks_are_done;

static void *come_and_go(void *unused) {
    while (!forks_are_done) {
        for (int i = 0; i < 32; i++) { /* enough for the C library to allocate */
            lifecycle_guard_exit();
            lifecycle_release();
        }
        clock_sleep_ns(200 * MICROSECOND_NS);
    }
    return unused;
}

/* The list of exit handlers has a lock, which fork neither takes nor resets. */
TEST(a_child_that_is_forked_as_the_probe_comes_or_goes_can_exit) {
    pthread_t probe;
    assert_int_equal(pthread_create(&probe, NULL, come_and_go, NULL), 0);
    int status = 0;
    fflush(NULL);
    for (int64_t until_ns = clock_now_ns() + SECOND_NS; clock_now_ns() < until_ns && status == 0;) {
        pid_t child = fork();
        if (child == 0) {
            alarm(10);
            exit(0);
        }
        assert_int_equal(waitpid(child, &status, 0), child);
    }
    forks_are_done = true;
    pthread_join(probe, NULL);
    assert_int_equal(status, 0);
}

static void *wait_in_loader(void *barrier) {
    libraries_hold_forks();
    pthread_barrier_wait(barrier);
    pthread_barrier_wait(barrier);
    libraries_allow_forks();
    return NULL;
}

TEST(a_child_whose_fork_gave_up_waiting_for_the_probe_can_have_a_probe) {
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_t probe;
    assert_int_equal(pthread_create(&probe, NULL, wait_in_loader, &barrier), 0);
    pthread_barrier_wait(&barrier);
    pid_t child = fork();
    if (child == 0) {
        alarm(10);
        lifecycle_guard_exit();
        _exit(0);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    pthread_barrier_wait(&barrier);
    pthread_join(probe, NULL);
    assert_int_equal(status, 0);
}

int main(void) {
    pthread_atfork(libraries_before_fork, libraries_after_fork, libraries_in_forked_child);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_child_that_is_forked_as_the_probe_comes_or_goes_can_exit),
        cmocka_unit_test(a_child_whose_fork_gave_up_waiting_for_the_probe_can_have_a_probe)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
