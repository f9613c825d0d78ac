#include "probe/hook.h"

#include "probe/libraries.h"
#include "unit.h"

#include <unistd.h>

typedef uint64_t word;
typedef word wide_function(word, word, word, word, word, word, float, double, word, word, word, word, word,
                           word, word, word, word, word);

static word seen_words[16];
static double seen_floats[2];
static int handled;

static word take_all(word a, word b, word c, word d, word e, word f, float x, double y, word g, word h,
                     word i, word j, word k, word l, word m, word n, word o, word p) {
    const word words[] = {a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p};
    for (int at = 0; at < 16; at++)
        seen_words[at] = words[at];
    seen_floats[0] = x;
    seen_floats[1] = y;
    return UINT64_MAX - 1;
}

static word count_and_forward(const struct hook_call *call) {
    handled++;
    return hook_forward(call);
}

static word one(void) {
    return 1;
}

static word two(void) {
    return 2;
}

static word call_through(void *const volatile *slot) {
    return ((word(*)(void)) * slot)();
}

static int remove_hooks(void **state) {
    (void)state;
    hook_remove_all();
    handled = 0;
    return 0;
}

#define W(number) (UINT64_C(0x0101010101010101) * (number))

TEST(sixteen_words_two_floats_and_the_result_pass_intact) {
    static wide_function *volatile slot = take_all;
    assert_true(hook_install((void **)&slot, count_and_forward));
    assert_int_equal(slot(W(1), W(2), W(3), W(4), W(5), W(6), 1.5F, -2.25, W(7), W(8), W(9), W(10), W(11),
                          W(12), W(13), W(14), W(15), W(16)),
                     UINT64_MAX - 1);
    assert_int_equal(handled, 1);
    for (int i = 0; i < 16; i++)
        assert_int_equal(seen_words[i], W(i + 1));
    assert_true(seen_floats[0] == 1.5 && seen_floats[1] == -2.25);
}

TEST(hooking_twice_handles_once_and_a_removed_hook_still_forwards) {
    static void *slot = one;
    assert_true(hook_install(&slot, count_and_forward) && hook_install(&slot, count_and_forward));
    void *thunk = slot;
    assert_int_equal(call_through(&slot), 1);
    assert_int_equal(handled, 1);
    hook_remove_all();
    assert_ptr_equal(slot, one);
    assert_int_equal(call_through(&thunk), 1);
}

TEST(a_pointer_that_the_job_has_changed_is_left_to_it) {
    static void *slot = one;
    assert_true(hook_install(&slot, count_and_forward));
    slot = two;
    hook_remove_all();
    assert_ptr_equal(slot, two);
    assert_true(hook_install(&slot, count_and_forward));
    assert_int_equal(call_through(&slot), 2);
}

static void hook_import(const char *name, void **slot) {
    (void)name;
    assert_true(hook_install(slot, count_and_forward));
}

TEST(a_call_to_another_library_is_hooked_in_a_read_only_got) {
    pid_t parent = getppid();
    libraries_each_import("getppid", hook_import);
    assert_int_equal(getppid(), parent);
    assert_int_equal(*(volatile int *)&handled, 1);
}

TEST(a_slot_outside_any_library_is_refused) {
    void *on_stack[] = {one};
    assert_false(hook_install(on_stack, count_and_forward));
    assert_ptr_equal(on_stack[0], one);
}

/* Last, as a hook's place in the table is never given up. */
TEST(each_hook_keeps_its_own_function_until_the_table_is_full) {
    static void *slots[HOOK_CAPACITY + 1];
    int count = 0;
    for (bool fits = true; fits; count += fits) {
        slots[count] = count % 3 ? one : two;
        fits = hook_install(&slots[count], count_and_forward);
    }
    assert_in_range(count, HOOK_CAPACITY - 16, HOOK_CAPACITY);
    for (int i = 0; i <= count; i++)
        assert_int_equal(call_through(&slots[i]), i % 3 ? 1 : 2);
    assert_int_equal(handled, count);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(sixteen_words_two_floats_and_the_result_pass_intact, remove_hooks),
        cmocka_unit_test_teardown(hooking_twice_handles_once_and_a_removed_hook_still_forwards, remove_hooks),
        cmocka_unit_test_teardown(a_pointer_that_the_job_has_changed_is_left_to_it, remove_hooks),
        cmocka_unit_test_teardown(a_call_to_another_library_is_hooked_in_a_read_only_got, remove_hooks),
        cmocka_unit_test_teardown(a_slot_outside_any_library_is_refused, remove_hooks),
        cmocka_unit_test_teardown(each_hook_keeps_its_own_function_until_the_table_is_full, remove_hooks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
