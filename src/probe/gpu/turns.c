#include "probe/gpu/turns.h"

#include "base/clock.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LONGEST_TURN_NS (500 * MILLISECOND_NS)

/* Sequentially consistent: a newcomer takes a ticket and then reads `serving`, a leaver writes `serving` and
 * then reads the tickets, so no sleeper is missed. */
static _Atomic uint32_t next_ticket, serving;

static void end_turn(uint32_t ticket) {
    uint32_t following = ticket + 1;
    if (atomic_compare_exchange_strong(&serving, &ticket, following) && next_ticket != following)
        syscall(SYS_futex, &serving, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

/* False if the turn has not ended in time. The deadline is absolute, so signals do not prolong it. */
static bool await_end_of_turn(uint32_t ticket) {
    struct timespec deadline = clock_to_timespec(clock_now_ns() + LONGEST_TURN_NS);
    while (serving == ticket)
        if (syscall(SYS_futex, &serving, FUTEX_WAIT_BITSET_PRIVATE, ticket, &deadline, NULL,
                    FUTEX_BITSET_MATCH_ANY) < 0 &&
            errno == ETIMEDOUT)
            return false;
    return true;
}

uint64_t turns_forward(const struct hook_call *call) {
    uint32_t ticket = next_ticket++;
    for (uint32_t current; (int32_t)(ticket - (current = serving)) > 0;)
        if (!await_end_of_turn(current))
            end_turn(current);
    uint64_t result = hook_forward(call);
    end_turn(ticket);
    return result;
}
