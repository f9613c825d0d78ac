#include "probe/gpu/gate.h"

#include "base/clock.h"
#include "unit.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>

static const struct hook_call no_call;
static _Atomic int entered, interruptions;
static _Atomic bool may_leave;

static uint64_t stay_inside(const struct hook_call *call) {
    (void)call;
    entered++;
    while (!may_leave)
        clock_sleep_ns(MILLISECOND_NS);
    return 0;
}

static uint64_t close_and_call_again(const struct hook_call *call) {
    gate_close();
    return gate_pass_to(stay_inside, call);
}

static void *pass(void *thread_name) {
    prctl(PR_SET_NAME, thread_name);
    gate_pass_to(stay_inside, &no_call);
    return NULL;
}

static pthread_t start_passing(const char *thread_name) {
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, pass, (void *)thread_name), 0);
    return thread;
}

#define AWAIT(condition) \
    while (!(condition)) \
    clock_sleep_ns(10 * MICROSECOND_NS)

static int reset(void **state) {
    (void)state;
    gate_open();
    entered = 0;
    may_leave = true;
    return 0;
}

TEST(the_gate_is_clear_only_when_closed_with_no_call_inside) {
    assert_false(gate_is_clear());
    may_leave = false;
    pthread_t thread = start_passing("job");
    AWAIT(entered);
    gate_close();
    assert_false(gate_is_clear());
    may_leave = true;
    pthread_join(thread, NULL);
    assert_true(gate_is_clear());
}

static void count_interruption(int signal) {
    (void)signal;
    interruptions++;
}

/* As in a job under a sampling profiler of its own. */
TEST(a_thread_is_held_until_the_gate_opens_however_many_signals_it_gets) {
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = count_interruption}, NULL);
    gate_close();
    pthread_t thread = start_passing("job");
    AWAIT(gate_first_held_ns());
    /* Well before held threads may open the gate themselves. */
    for (int64_t until_ns = clock_now_ns() + SECOND_NS; interruptions < 3000 && clock_now_ns() < until_ns;) {
        pthread_kill(thread, SIGPROF);
        clock_sleep_ns(10 * MICROSECOND_NS);
    }
    assert_int_equal(entered, 0);
    gate_open();
    pthread_join(thread, NULL);
    assert_int_equal(entered, 1);
}

TEST(a_call_from_inside_the_driver_is_not_held) {
    gate_pass_to(close_and_call_again, &no_call);
    assert_true(entered && gate_is_clear() && !gate_first_held_ns());
}

TEST(a_thread_that_the_tracer_started_is_not_held) {
    gate_close();
    pthread_join(start_passing(PROBE_THREAD_NAME), NULL);
    assert_true(entered && gate_is_clear() && !gate_first_held_ns());
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(the_gate_is_clear_only_when_closed_with_no_call_inside, reset),
        cmocka_unit_test_setup(a_thread_is_held_until_the_gate_opens_however_many_signals_it_gets, reset),
        cmocka_unit_test_setup(a_call_from_inside_the_driver_is_not_held, reset),
        cmocka_unit_test_setup(a_thread_that_the_tracer_started_is_not_held, reset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
