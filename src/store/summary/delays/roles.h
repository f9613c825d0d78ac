#pragma once

/* What code is for, as far as its library or its name tells. */

#include "store/stack_tree.h"

enum role {
    ROLE_COLLECTS = 1 << 0,
    ROLE_COMPILES = 1 << 1,
    ROLE_LOADER = 1 << 2, /* surely hands out the job's input */
    ROLE_INPUT = 1 << 3,  /* reads or prepares something */
    ROLE_QUEUE = 1 << 4,  /* takes what another thread or process makes */
    ROLE_CHORE = 1 << 5,  /* logs, saves or scores */
    ROLE_PASS = 1 << 6,   /* runs the model or its optimizer */
    ROLE_TRAINS = 1 << 7,
    ROLE_SERVES = 1 << 8,
    ROLE_COMMUNICATES = 1 << 9,
    ROLE_SYNCS = 1 << 10,       /* waits for the GPU without a call of its own thread */
    ROLE_LOOP = 1 << 11,        /* runs steps, so the names further out say nothing of what it calls */
    ROLE_MAKES_BATCH = 1 << 12, /* of input, the kind whose operators are no part of the model */
    ROLE_BY_NAME = 1 << 13,     /* the name of one of the user's functions gave a role */
    ROLE_PREPARES = 1 << 14,    /* input, if a copy to the GPU follows */
    ROLE_IMPORTS = 1 << 15,
    ROLE_SLEEPS = 1 << 16,
};

/* Set the first two. The rest remembers the answers. */
struct roles {
    const struct names *names;
    const struct stack_tree *stacks;
    struct tally of_frames, of_stacks, of_ranges;
};

/* Each gives bits of enum role; none for the id 0. */
unsigned roles_of_stack(struct roles *roles, uint32_t stack_id);
/* Of an annotation or a phase, or else an operator. */
unsigned roles_of_range(struct roles *roles, uint32_t name, bool is_operator);
void roles_free(struct roles *roles);
