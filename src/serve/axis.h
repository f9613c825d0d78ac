#pragma once

/* The one time axis of the routes: nanoseconds since the earliest process began to be recorded. A browser's
 * numbers are exact on it, which they are not on Unix time. */

#include "analyze/cluster/cluster.h"

struct axis {
    int64_t duration_ns;
    int64_t *shifts_ns; /* one per process: added to its stored times, it gives times on the axis */
    /* False if the processes' clocks are over a day apart, so that each one starts at 0 instead. */
    bool is_shared;
};

/* The cluster's collectives correct the hosts' clocks. */
struct axis axis_find(const struct manifest *manifest, const struct cluster *cluster);
void axis_free(struct axis *axis);

static inline int64_t axis_place(const struct axis *axis, size_t process, int64_t stored_ns) {
    return (int64_t)((uint64_t)stored_ns + (uint64_t)axis->shifts_ns[process]);
}
