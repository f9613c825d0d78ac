#include "base/clock.h"
#include "serve/guard.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void a_ticket_counts_once_and_only_in_its_first_minute(void **state) {
    (void)state;
    struct guard guard;
    assert_int_equal(guard_open(&guard, &(struct error){0}), 0);
    int64_t before_ns = clock_read_ns(CLOCK_BOOTTIME);
    assert_false(guard_take_ticket(&guard, guard.ticket.text, before_ns));

    const char *ticket = guard_hand_out_ticket(&guard);
    assert_false(guard_take_ticket(&guard, ticket, clock_read_ns(CLOCK_BOOTTIME) + 60 * SECOND_NS));
    assert_false(guard_take_ticket(&guard, guard.token.text, before_ns));
    assert_true(guard_take_ticket(&guard, ticket, before_ns + 59 * SECOND_NS));
    assert_false(guard_take_ticket(&guard, ticket, before_ns));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_ticket_counts_once_and_only_in_its_first_minute)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
