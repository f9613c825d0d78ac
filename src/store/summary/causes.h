#pragma once

/* Finds the gap before each piece of GPU work, on its device and on its stream, and says why it is there.
 * Work must come in order of its start. docs/gaps.md gives the rules. */

#include "store/summary/host.h"

struct found_gap {
    int64_t start_ns, end_ns; /* equal if there is none */
    uint32_t cause;           /* enum gap_cause */
    uint32_t previous_name;
    struct host_activity activity; /* of a device's gap for which the host was late: the longest */
};

/* In a capture with a budget, a gap reaches back no further than its burst. */
struct resumption {
    const struct process_info *process;
    int64_t burst_start_ns, gpu_start_ns; /* both 0 without a budget */
};

/* Of the work that starts then. */
struct resumption resumption_find(const struct process_info *process, int64_t start_ns);

struct causes {
    struct tally devices, streams;
    struct tally activities;
    struct history last_stall; /* what the host did in the last gap, if it made that a stall */
    uint64_t gaps_explained;
    uint32_t until_horizon;
};

/* `launch` may be NULL; the work was then launched by `launched_by_ns`, which may be INT64_MAX. */
void causes_add(struct causes *causes, struct host *host, const struct gpu_event_row *event,
                const struct launch *launch, int64_t launched_by_ns, const struct resumption *resumption,
                struct found_gap *device_gap_ret, struct found_gap *stream_gap_ret);
/* Appends gap_summary_row and late_host_row. */
void causes_sum(const struct causes *causes, struct row_list *gap_rows, struct row_list *late_rows);
void causes_free(struct causes *causes);
