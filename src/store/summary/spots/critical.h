#pragma once

/* How much sooner a device would be done without some of its work. Work that runs beside other work does not
 * count. Nor does work that the host does not wait for, if the device then has to wait for the host. */

#include "store/summary/devices.h"

/* Zero is the empty one. */
struct critical_time {
    struct interval_union all, others;
    int64_t total_ns; /* the work's durations */
    int64_t settled_ns, won_ns, blocked_ns;
};

/* Takes all the device's events, in order of their start. */
void critical_add(struct critical_time *time, const struct gpu_event_row *event, bool is_chosen);
/* The device ran dry because the host was late. `blocked_ns` is how long the host has waited for it so far.
 */
void critical_settle(struct critical_time *time, int64_t blocked_ns);
/* The share of the work's durations that is on the critical path. */
double critical_share(const struct critical_time *time);
