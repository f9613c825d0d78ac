#pragma once

/* Totals the host's calls, and links each GPU event to the call that launched it. */

#include "store/row_list.h"
#include "store/rows.h"

struct launch {
    uint64_t correlation_id; /* 0 in a free slot */
    int64_t start_ns, end_ns;
    uint32_t tid;
    uint32_t summary_index;
};

struct calls {
    struct tally rows; /* api_summary_row */
    /* Two hash tables. When the newer is full it replaces the older, so memory is fixed and the launches
     * of at least a whole table are known: far more than a GPU can have queued. */
    struct launch *newer, *older;
    size_t newer_count;
};

/* Calls must come in order of time, each before the work that it launched. */
void calls_add(struct calls *calls, const struct api_call_row *call);
/* NULL if the event's launch was not recorded. The result holds until the next calls_add. */
const struct launch *calls_link(struct calls *calls, const struct gpu_event_row *event);
struct row_list calls_finish(struct calls *calls);
