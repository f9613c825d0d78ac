#include "store/summary/spots/critical.h"

#include <sys/param.h>

void critical_add(struct critical_time *time, const struct gpu_event_row *event, bool is_chosen) {
    interval_union_add(&time->all, event);
    if (is_chosen)
        time->total_ns += event->end_ns - event->start_ns;
    else
        interval_union_add(&time->others, event);
}

static int64_t unsettled_ns(const struct critical_time *time) {
    return MAX(time->all.total_ns - time->others.total_ns - time->settled_ns, 0);
}

/* The host would come as late as before, but for the waits that it is spared. */
void critical_settle(struct critical_time *time, int64_t blocked_ns) {
    int64_t alone_ns = unsettled_ns(time);
    time->won_ns += MIN(alone_ns, blocked_ns - time->blocked_ns);
    time->settled_ns += alone_ns;
    time->blocked_ns = blocked_ns;
}

double critical_share(const struct critical_time *time) {
    return time->total_ns > 0 ? (double)(time->won_ns + unsettled_ns(time)) / (double)time->total_ns : 0;
}
