#pragma once

/* One order, from the poll that brings it to the one that no longer does. */

#include "fleet/agent/node.h"

struct progress {
    const char *state; /* as the server names it */
    int64_t done, all;
};

struct errand {
    struct line *line;
    struct order order;
    char *folder;
    struct clock_reading clock; /* zero until it is read */
    int64_t first_step_ns;      /* or 0 */
    struct error failure;

    struct progress told;
    int64_t told_ns, told_reply_count;
    bool was_heard;
};

/* Sends the progress if that is due, so call it often. False once the order is recalled. */
bool errand_tell(struct errand *errand, struct progress progress);
/* Runs a recorder to its end, which leaves the part. It fails if the order is recalled. */
int errand_watch_recorder(struct errand *errand, bool from_left_rows, struct error *err);
