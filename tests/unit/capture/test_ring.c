#include "wire/ring.h"

#include "unit.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

#define CAPACITY 8
#define WRITERS 4
#define WRITES_EACH 50000

struct record {
    ring_stamp stamp;
    uint64_t writer, number, padding[12], check;
};

static struct {
    struct ring_counters counters;
    struct record records[CAPACITY];
} shared;
static uint64_t position;

static int empty_ring(void **state) {
    (void)state;
    memset(&shared, 0, sizeof shared);
    position = 0;
    return 0;
}

static bool put(uint64_t number) {
    return ring_write(RING_OF(shared), &(struct record){.number = number});
}

/* -1 if there is none. */
static int64_t take(void) {
    struct record record;
    return ring_read(RING_OF(shared), &position, &record) ? (int64_t)record.number : -1;
}

TEST(a_full_ring_refuses_a_record_and_keeps_the_old_ones) {
    assert_int_equal(take(), -1);
    for (int i = 0; i < CAPACITY; i++)
        assert_true(put(i));
    assert_false(put(99));
    assert_int_equal(take(), 0);
    assert_true(put(CAPACITY));
    assert_false(put(99));
    for (int i = 1; i <= CAPACITY; i++)
        assert_int_equal(take(), i);
    assert_int_equal(take(), -1);
}

TEST(a_record_that_is_still_being_written_holds_back_later_ones) {
    shared.counters.reserved++;
    assert_true(put(1));
    assert_int_equal(take(), -1);
    shared.records[0].stamp = 1;
    assert_int_equal(take(), 0);
    assert_int_equal(take(), 1);
}

TEST(seeded_reads_and_writes_behave_as_a_queue_over_many_laps) {
    unsigned short seed[3] = {1, 2, 3};
    int64_t written = 0, read = 0;
    for (int step = 0; step < 100000; step++) {
        bool has_room = written - read < CAPACITY;
        if (nrand48(seed) % 2) {
            assert_int_equal(put(written), has_room);
            written += has_room;
        } else {
            int64_t expected = read < written ? read++ : -1;
            assert_int_equal(take(), expected);
        }
    }
    assert_true(read > 1000 * CAPACITY);
}

static struct {
    struct ring_counters counters;
    struct record records[1024];
} contended;

static void *write_all(void *writer) {
    for (uint64_t number = 0; number < WRITES_EACH; number++)
        while (!ring_write(RING_OF(contended),
                           &(struct record){.writer = (uintptr_t)writer, .number = number, .check = ~number}))
            sched_yield();
    return NULL;
}

TEST(each_of_several_writers_is_read_whole_once_and_in_order) {
    pthread_t threads[WRITERS];
    uint64_t next[WRITERS] = {0};
    for (uintptr_t i = 0; i < WRITERS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, write_all, (void *)i), 0);
    for (uint64_t at = 0; at < WRITERS * WRITES_EACH;) {
        struct record record;
        while (!ring_read(RING_OF(contended), &at, &record))
            sched_yield();
        assert_in_range(record.writer, 0, WRITERS - 1);
        assert_int_equal(record.number, next[record.writer]++);
        assert_int_equal(record.check, ~record.number);
    }
    for (int i = 0; i < WRITERS; i++)
        pthread_join(threads[i], NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_full_ring_refuses_a_record_and_keeps_the_old_ones, empty_ring),
        cmocka_unit_test_setup(a_record_that_is_still_being_written_holds_back_later_ones, empty_ring),
        cmocka_unit_test_setup(seeded_reads_and_writes_behave_as_a_queue_over_many_laps, empty_ring),
        cmocka_unit_test(each_of_several_writers_is_read_whole_once_and_in_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
