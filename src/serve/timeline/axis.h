#pragma once

/* One axis of time for all of a profile's processes. It starts at 0. */

#include "analyze/cluster/cluster.h"

/* A browser's numbers are exact up to 2^53. */
#define AXIS_MAX_NS (INT64_C(1) << 52)

enum axis_alignment { ALIGNED_BY_CLOCK, ALIGNED_BY_COLLECTIVES, ALIGNED_BY_START };

struct axis_process {
    int64_t origin_ns;        /* its own time at the axis's 0 */
    int64_t start_ns, end_ns; /* on the axis */
    enum axis_alignment alignment;
    int64_t uncertainty_ns; /* or UNKNOWN_NUMBER */
};

struct axis {
    int64_t end_ns;
    struct axis_process processes[];
};

/* `cluster` may be NULL for a profile of one process. The caller frees. */
struct axis *axis_find(const struct manifest *manifest, const struct cluster *cluster);

/* Puts a time that the process recorded on the axis. */
static inline int64_t axis_time_ns(const struct axis *axis, size_t process, int64_t recorded_ns) {
    __int128 time_ns = (__int128)recorded_ns - axis->processes[process].origin_ns;
    return time_ns > AXIS_MAX_NS ? AXIS_MAX_NS : time_ns < -AXIS_MAX_NS ? -AXIS_MAX_NS : (int64_t)time_ns;
}
