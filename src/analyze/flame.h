#pragma once

/* A process's time by whole stack, as a flame graph shows it. */

#include "store/stack_tree.h"

enum flame_kind {
    FLAME_GPU,     /* GPU work, under the Python frames, annotations, operators and call that launched it */
    FLAME_HOST,    /* the self time of each traced range and call on the host's threads */
    FLAME_PYTHON,  /* Python samples */
    FLAME_CPU,     /* native samples, merged with the Python frames */
    FLAME_OFF_CPU, /* blocked time by such stacks, and each thread's time in the run queue */
    FLAME_MEMORY, /* the GPU memory that was live at each device's peak: blocks, and bytes in place of time */
};

struct flame_stack {
    const struct code_line *frames; /* outermost first. `file` is a source's, a library's or NULL. */
    size_t depth;
    int64_t count, total_ns;
};

/* Calls `take` for each stack, which holds only during the call. Two may have the same frames. */
int flame_scan(struct profile *profile, size_t process, enum flame_kind kind,
               void (*take)(void *context, const struct flame_stack *stack), void *context,
               struct error *err);
