#pragma once

/* The throwaway job of `doctor --self-test`: known work on the first card, through the maker's driver alone.
 */

#include "base/error.h"
#include "wire/vendors.h"

#include <signal.h>

/* A round allocates, fills, copies in, launches, waits, copies out and frees. */
#define SELF_TEST_KERNEL "gputap_self_test"
#define SELF_TEST_RANGE "gputap round"
enum {
    SELF_TEST_BYTES = 3 << 20,
    SELF_TEST_COPY_BYTES = 1 << 20,
    SELF_TEST_LAUNCHES = 3,
    SELF_TEST_GRID_X = 5,
    SELF_TEST_GRID_Y = 2,
    SELF_TEST_BLOCK_X = 64,
};

/* Prints a line after the first round, and runs one more once `must_end` is set. It fails if a call does, or
 * a round's result is wrong. */
int self_test_job_run(enum card_maker maker, const volatile sig_atomic_t *must_end, struct error *err);
