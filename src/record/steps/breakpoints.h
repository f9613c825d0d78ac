#pragma once

/* Times the entries into a function with the processor's breakpoint registers. Nothing in the job's memory
 * changes, it gets no signal, and all is gone once the descriptors close. */

#include "record/steps/symbols.h"

struct hit {
    int64_t time_ns;
    pid_t tid;
};

typedef LIST(struct hit) hit_list;

struct watched_thread;

/* Zero it, then set the first two. */
struct breakpoints {
    const struct process *process;
    const struct symbol_search *symbol;
    LIST(struct watched_thread) threads;
    bool lost_hits;
};

/* Takes in a few of the threads that are new, and lets ended ones go. Returns how many remain for a next
 * call, or -1. */
int breakpoints_follow_threads(struct breakpoints *breakpoints, struct error *err);
/* Appends those since the last call, in no order. */
void breakpoints_take(struct breakpoints *breakpoints, hit_list *hits);
void breakpoints_close(struct breakpoints *breakpoints);
