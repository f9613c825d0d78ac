#pragma once

/* Stacks for events that have none, as Kineto's: the calls and operators that are open on their thread. */

#include "store/cpu/tree.h"
#include "store/cursor.h"
#include "store/rows.h"

/* Set the first four, and zero the rest. */
struct span_stacks {
    struct profile *profile;
    size_t process;
    const struct names *names;
    struct native_tree *tree; /* it gets the new frames, and then needs linking */

    struct cursor *cursor;
    const struct span_row *next;
    struct stack_tree python;
    struct tally threads;
    struct intern_table frames;
    uint32_t last_stored_id;
    int status;
    struct error err;
};

/* Times must not go back. */
uint32_t span_stacks_find(struct span_stacks *stacks, uint32_t tid, int64_t time_ns);
int span_stacks_close(struct span_stacks *stacks, struct error *err);
