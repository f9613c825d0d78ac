#pragma once

/* Each device's busy time, as unions of its events. Events must come in order of their start. */

#include "store/summary/calls.h"
#include "store/summary_rows.h"

#include <sys/param.h>

struct interval_union {
    int64_t total_ns, end_ns;
};

static inline void interval_union_add(struct interval_union *covered, const struct gpu_event_row *event) {
    if (event->end_ns <= covered->end_ns)
        return;
    covered->total_ns += event->end_ns - MAX(event->start_ns, covered->end_ns);
    covered->end_ns = event->end_ns;
}

struct device_sweep {
    struct device_summary_row row; /* row.end_ns is the latest end so far */
    struct interval_union all, kernels, compute, comm, memory;
};

struct devices {
    struct tally sweeps; /* device_sweep */
    size_t last_index;
};

/* The event's device. Its address holds until the next call. */
struct device_sweep *devices_find(struct devices *devices, const struct gpu_event_row *event);
/* `launch` may be NULL. */
void device_add(struct device_sweep *device, const struct gpu_event_row *event, enum gpu_class class,
                const struct launch *launch);
struct row_list devices_finish(struct devices *devices);
