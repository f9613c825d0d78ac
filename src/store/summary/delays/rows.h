#pragma once

/* docs/findings-host.md defines these rows. */

#include "store/schema.h"

enum delay_cause {
    DELAY_NONE, /* the GPU works, or nothing that the host could mend holds it up */
    DELAY_LAUNCHING,
    DELAY_SYNC,
    DELAY_DATA,
    DELAY_GC,
    DELAY_GIL,
    DELAY_NO_CPU,
    DELAY_COMPILING,
    DELAY_HOST_WORK,
    DELAY_INNER_WORK, /* the same, within a pass of the model or an operator */
    DELAY_RESTING,    /* it has nothing to do, as a server between requests */
    DELAY_CAUSE_COUNT,
};

extern const struct labels delay_cause_labels;

/* A gap that the host makes this long is a stall, and no longer the pace of its launches. */
#define STALL_NS 1000000

/* Each id is 0 for none. */
struct delay_place {
    uint32_t cause;          /* enum delay_cause */
    uint32_t wait;           /* enum thread_wait */
    uint32_t stack_id, name; /* where the thread was; the name of its operator, or else its annotation */
    /* The GIL's holder and its thread; or the wait for the GPU, without which the time would be hidden. */
    uint32_t blamed_stack_id, blamed_name, blamed_tid;
    uint32_t before_upload; /* 1 in a stall that a copy to the GPU ends */
};

/* One per cause and place. They add up to the time that was judged. */
struct host_delay_row {
    int64_t delay_ns;
    struct delay_place place;
};

#define HOST_DELAY_COLUMNS                                                                           \
    {"cause", COLUMN_LABEL, offsetof(ROW, place.cause), &delay_cause_labels}, COLUMN(delay_ns),      \
        {"wait", COLUMN_LABEL, offsetof(ROW, place.wait), &thread_wait_labels},                      \
        NAMED("stack_id", place.stack_id), NAMED("name_id", place.name),                             \
        NAMED("blamed_stack_id", place.blamed_stack_id), NAMED("blamed_name_id", place.blamed_name), \
        NAMED("blamed_tid", place.blamed_tid), NAMED("before_upload", place.before_upload)

#define EPISODES_PER_CAUSE 32

/* One for each of a cause's costliest stretches of time, the costliest first. */
struct host_episode_row {
    int64_t start_ns, end_ns, delay_ns;
    int64_t episodes; /* of this cause in all */
    uint32_t cause;   /* enum delay_cause */
};

#define HOST_EPISODE_COLUMNS \
    LABELLED(cause, delay_cause_labels), COLUMN(start_ns), COLUMN(end_ns), COLUMN(delay_ns), COLUMN(episodes)
