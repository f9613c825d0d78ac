#include "base/intern.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void ids_count_from_one_and_repeat_for_equal_bytes(void **state) {
    (void)state;
    struct intern_table table = {0};
    bool is_new;
    assert_int_equal(intern_find(&table, "a", 1), 0);
    assert_int_equal(intern_add(&table, "a", 1, &is_new), 1);
    assert_true(is_new);
    assert_int_equal(intern_add(&table, "b", 1, NULL), 2);
    assert_int_equal(intern_add(&table, "a", 1, &is_new), 1);
    assert_false(is_new);
    assert_int_equal(intern_find(&table, "c", 1), 0);
    intern_free(&table);
}

static void keys_that_differ_only_in_length_are_distinct(void **state) {
    (void)state;
    static const char zeros[20];
    struct intern_table table = {0};
    for (size_t size = 0; size < sizeof zeros; size++)
        assert_int_equal(intern_add(&table, zeros, size, NULL), size + 1);
    intern_free(&table);
}

static void keys_stay_whole_aligned_and_terminated_as_the_table_grows(void **state) {
    (void)state;
    struct intern_table table = {0};
    for (uint64_t key = 1; key <= 50000; key++)
        assert_int_equal(intern_add(&table, &key, sizeof key, NULL), key);
    for (uint64_t key = 1; key <= 50000; key++) {
        const char *kept = intern_key(&table, key);
        assert_int_equal(intern_find(&table, &key, sizeof key), key);
        assert_memory_equal(kept, &key, sizeof key);
        assert_true((uintptr_t)kept % 8 == 0 && kept[sizeof key] == '\0');
    }
    intern_free(&table);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ids_count_from_one_and_repeat_for_equal_bytes),
        cmocka_unit_test(keys_that_differ_only_in_length_are_distinct),
        cmocka_unit_test(keys_stay_whole_aligned_and_terminated_as_the_table_grows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
