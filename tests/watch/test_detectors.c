/* Days of steps and of memory, on a made-up clock. */

#include "watch/growth.h"
#include "watch/pace.h"
#include "watch/recent.h"

#include "base/clock.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

#define MIB (INT64_C(1) << 20)
#define HOUR_S 3600

struct run {
    struct pace pace;
    int64_t now_ns, last_since_ns;
    int slowdowns;
    size_t steps;
};

static struct run begin(long seed) {
    srand48(seed);
    return (struct run){{.factor = 1.2, .steady_ns = 10 * SECOND_NS}, .now_ns = SECOND_NS};
}

static void step(struct run *run, double seconds) {
    int64_t ns = (int64_t)(seconds * 1e9) + 1;
    pace_add(&run->pace, run->now_ns += ns, ns);
    run->slowdowns += run->pace.slow_since_ns != run->last_since_ns;
    run->last_since_ns = run->pace.slow_since_ns;
    run->steps++;
}

/* Steps are spread evenly over `mean_s` plus or minus that share of it. */
static void steps_for(struct run *run, int64_t seconds, double mean_s, double spread) {
    for (int64_t until_ns = run->now_ns + seconds * SECOND_NS; run->now_ns < until_ns;)
        step(run, mean_s * (1 + spread * (2 * drand48() - 1)));
}

static void a_lasting_slowdown_is_found_once_and_ends(void **state) {
    (void)state;
    struct run run = begin(1);
    steps_for(&run, 10, 0.1, 0.05);
    assert_in_range(run.pace.usual_ns, 97e6, 103e6);
    steps_for(&run, 8, 0.13, 0.05);
    assert_int_equal(run.slowdowns, 0);
    steps_for(&run, 5, 0.13, 0.05);
    assert_int_equal(run.slowdowns, 1);
    assert_in_range(run.pace.slow_ns, 125e6, 135e6);
    steps_for(&run, HOUR_S, 0.13, 0.05);
    assert_int_equal(run.slowdowns, 1);
    steps_for(&run, 15, 0.2, 0.05);
    assert_int_equal(run.slowdowns, 2);
    steps_for(&run, 10, 0.1, 0.05);
    assert_int_equal(run.pace.slow_ns, 0);
}

static void a_steep_slowdown_is_found_within_25_steps(void **state) {
    (void)state;
    static const double factors[] = {2, 5, 20, 200};
    for (size_t i = 0; i < 10 * COUNT_OF(factors); i++) {
        struct run run = begin((long)i);
        for (size_t count = 0; count < 100 + i; count++)
            step(&run, 0.5);
        for (int count = 0; count < 25; count++)
            step(&run, 0.5 * factors[i / 10]);
        assert_int_equal(run.slowdowns, 1);
        steps_for(&run, HOUR_S, 0.5 * factors[i / 10], 0.05);
        assert_int_equal(run.slowdowns, 1);
    }
}

static void warm_up_is_no_slowdown_and_hides_none(void **state) {
    (void)state;
    struct run run = begin(2);
    steps_for(&run, 30, 0.5, 0.5);
    steps_for(&run, 30, 0.1, 0.05);
    assert_int_equal(run.slowdowns, 0);
    steps_for(&run, 15, 0.15, 0.05);
    assert_int_equal(run.slowdowns, 1);
}

/* Nor once the job has a hiccup now and then. */
static void evaluations_and_checkpoints_are_no_slowdown(void **state) {
    (void)state;
    static const size_t periods[] = {3, 7, 10, 50, 1000};
    for (size_t i = 0; i < COUNT_OF(periods); i++) {
        struct run run = begin(3);
        while (run.steps < 20000)
            step(&run, (run.steps + 1) % periods[i] == 0       ? 30
                       : run.steps > 5000 && drand48() < 0.005 ? 1
                                                               : 0.1);
        assert_int_equal(run.slowdowns, 0);
    }
}

static void uneven_steps_are_no_slowdown_in_a_day(void **state) {
    (void)state;
    for (long seed = 0; seed < 60; seed++) {
        struct run run = begin(seed);
        while (run.now_ns < SECOND_NS * 24 * HOUR_S)
            step(&run, seed % 3 == 0   ? 0.2 + 3.6 * drand48()
                       : seed % 3 == 1 ? -2 * log(1 - drand48())
                                       : (drand48() < 0.2 ? 6 : 1));
        assert_int_equal(run.slowdowns, 0);
    }
}

static void uneven_steps_that_double_are_found(void **state) {
    (void)state;
    for (long seed = 0; seed < 20; seed++) {
        struct run run = begin(seed);
        steps_for(&run, 60, 0.05, 0.9);
        steps_for(&run, 60, 0.1, 0.9);
        assert_int_equal(run.slowdowns, 1);
    }
}

/* As when the workers of a data loader fall behind. The median step does not change. */
static void a_wait_in_every_fourth_step_is_found(void **state) {
    (void)state;
    struct run run = begin(4);
    steps_for(&run, 20, 0.05, 0.05);
    for (int i = 0; i < 500; i++)
        step(&run, i % 4 ? 0.05 : 0.2);
    assert_int_equal(run.slowdowns, 1);
}

static void a_slow_phase_that_keeps_coming_back_is_found_once(void **state) {
    (void)state;
    struct run run = begin(5);
    for (int i = 0; i < 100; i++) {
        steps_for(&run, 120, 0.1, 0.05);
        steps_for(&run, 60, 0.15, 0.05);
    }
    assert_int_equal(run.slowdowns, 1);
}

static void a_slow_drift_is_found(void **state) {
    (void)state;
    struct run run = begin(6);
    steps_for(&run, 4 * HOUR_S, 1, 0.02);
    for (int minute = 0; minute < 30; minute++)
        steps_for(&run, 60, 1 + minute * 0.02, 0.02);
    assert_true(run.slowdowns >= 1);
}

/* The second at which growth is first found, or 0. */
static int64_t follow(double (*mebibytes)(double second), int64_t seconds) {
    struct growth growth = {5 * SECOND_NS, .least_bytes = 128 * MIB};
    srand48(7);
    for (int64_t second = 1; second < seconds; second++)
        if (growth_add(&growth, second * SECOND_NS, (int64_t)(mebibytes((double)second) * MIB)))
            return second;
    return 0;
}

static double fast_leak(double second) {
    return 2000 + 10 * second;
}

static double slow_leak_under_peaks(double second) {
    return 2000 + second / 100 + (drand48() < 0.5 ? 1000 : 0);
}

static double leak_at_each_evaluation(double second) {
    return 2000 + 100 * floor(second / 600);
}

static double filling_cache(double second) {
    return 2000 + 4000 * (1 - exp(-second / 30));
}

static double two_jumps(double second) {
    return 2000 + (second > 100) * 3000 + (second > 5000) * 3000;
}

static double saw(double second) {
    return 2000 + 100 * fmod(second, 20);
}

static void leaks_are_found_at_any_speed(void **state) {
    (void)state;
    assert_in_range(follow(fast_leak, HOUR_S), 35, 45);
    assert_in_range(follow(slow_leak_under_peaks, 48 * HOUR_S), 1, 12 * HOUR_S);
    assert_in_range(follow(leak_at_each_evaluation, 48 * HOUR_S), 1, 3 * HOUR_S);
}

static void caches_jumps_and_peaks_are_no_growth(void **state) {
    (void)state;
    assert_int_equal(follow(filling_cache, 48 * HOUR_S), 0);
    assert_int_equal(follow(two_jumps, 48 * HOUR_S), 0);
    assert_int_equal(follow(saw, 48 * HOUR_S), 0);
}

static void take(void *recent, enum table_id table, const void *row) {
    recent_add(recent, table, row);
}

static void recent_rows_stay_bounded_and_keep_their_arguments(void **state) {
    (void)state;
    struct recent recent = {0};
    struct spool_stream *tap = spool_open_tap(take, &recent);
    int64_t now_ns = clock_now_ns();
    char text[32];
    for (int i = 0; i < 400000; i++) {
        uint32_t args = spool_add_args(tap, text, snprintf(text, sizeof text, "%d", i / 2));
        spool_add_row(tap, TABLE_SPANS, &(struct span_row){now_ns + i, .args = args});
    }
    spool_flush(tap, &(struct error){0});
    assert_int_equal(recent.rows.count - recent.first_row, 100000);
    assert_in_range(recent.rows.capacity, 0, 262144);
    assert_int_equal(recent.whole_since_ns, now_ns + 299999);
    for (size_t i = recent.first_row; i < recent.rows.count; i++)
        assert_int_equal(strtol(recent.rows.items[i].args, NULL, 10),
                         (recent.rows.items[i].time_ns - now_ns) / 2);
    recent_free(&recent);
    for (int age_s = 100; age_s > 0; age_s -= 15)
        spool_add_python_sample(tap, &(struct python_sample_row){.time_ns = now_ns - age_s * SECOND_NS});
    spool_flush(tap, &(struct error){0});
    assert_int_equal(recent.rows.items[recent.first_row].time_ns, now_ns - 55 * SECOND_NS);
    spool_free_tap(tap);
    recent_free(&recent);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_lasting_slowdown_is_found_once_and_ends),
        cmocka_unit_test(a_steep_slowdown_is_found_within_25_steps),
        cmocka_unit_test(warm_up_is_no_slowdown_and_hides_none),
        cmocka_unit_test(evaluations_and_checkpoints_are_no_slowdown),
        cmocka_unit_test(uneven_steps_are_no_slowdown_in_a_day),
        cmocka_unit_test(uneven_steps_that_double_are_found),
        cmocka_unit_test(a_wait_in_every_fourth_step_is_found),
        cmocka_unit_test(a_slow_phase_that_keeps_coming_back_is_found_once),
        cmocka_unit_test(a_slow_drift_is_found),
        cmocka_unit_test(leaks_are_found_at_any_speed),
        cmocka_unit_test(caches_jumps_and_peaks_are_no_growth),
        cmocka_unit_test(recent_rows_stay_bounded_and_keep_their_arguments),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
