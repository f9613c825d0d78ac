#pragma once

/* How far the host would be ahead of the GPU if it had not waited for it. That much of the idle time after a
 * wait is the wait's doing. */

#include "store/summary/delays/queue.h"

#include <stdbool.h>
#include <stdint.h>

struct sync_site {
    uint32_t stack_id, name; /* the name of its operator, or else of its call */
};

struct gpu_wait {
    int64_t start_ns, end_ns;
    uint32_t tid, step; /* how many steps had begun */
    struct sync_site site;
};

/* Zero is the empty one; free(waits.list.items) releases it. */
struct lead {
    QUEUE(struct gpu_wait) waits;
    int64_t lead_ns;
    int64_t work_since_wait, waits_in_series;
    bool follows_series; /* the step before ended in one, so this step's is known from its first wait */
    uint32_t step;
    int64_t collective_start_ns, collective_end_ns; /* of the last; the caller sets them */
    struct sync_site site;
};

/* Waits and samples come in order of time. */
void lead_add_wait(struct lead *lead, const struct gpu_wait *wait);
void lead_add_sample(struct lead *lead, uint32_t tid, int64_t time_ns, uint32_t stack_id);
/* For each piece of work: takes in the waits that either thread had ended by its launch. */
void lead_advance(struct lead *lead, int64_t launched_ns, uint32_t tid, uint32_t other_tid);
/* Whether the host is in a loop that reads the GPU's results one at a time. */
bool lead_is_in_series(const struct lead *lead);
/* Returns how much of the idle time the lead would have hidden. */
int64_t lead_spend(struct lead *lead, int64_t idle_ns);
