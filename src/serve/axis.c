#include "serve/axis.h"

#include "base/clock.h"

#include <stdlib.h>
#include <sys/param.h>

#define FURTHEST_START_NS (86400 * SECOND_NS)

static bool has_time(const struct process_info *process) {
    return process->end_ns > process->start_ns;
}

static __int128 unix_start_ns(const struct manifest *manifest, const struct rank_totals *rank) {
    return (__int128)process_clock_offset_ns(manifest, rank->process) + rank->clock_offset_ns +
           rank->process->start_ns;
}

struct axis axis_find(const struct manifest *manifest, const struct cluster *cluster) {
    __int128 first_ns = (__int128)INT64_MAX * 4, last_ns = -first_ns;
    LIST_EACH (rank, &cluster->ranks) {
        if (!has_time(rank->process))
            continue;
        first_ns = MIN(first_ns, unix_start_ns(manifest, rank));
        last_ns = MAX(last_ns, unix_start_ns(manifest, rank));
    }
    struct axis axis = {.shifts_ns = must_calloc(cluster->ranks.count, sizeof *axis.shifts_ns),
                        .is_shared = last_ns - first_ns <= FURTHEST_START_NS};
    for (size_t i = 0; i < cluster->ranks.count; i++) {
        const struct rank_totals *rank = &cluster->ranks.items[i];
        bool is_placed = axis.is_shared && has_time(rank->process);
        __int128 start_ns = is_placed ? unix_start_ns(manifest, rank) - first_ns : 0;
        axis.shifts_ns[i] = (int64_t)(start_ns - rank->process->start_ns);
        if (has_time(rank->process))
            axis.duration_ns = MAX(axis.duration_ns, axis_place(&axis, i, rank->process->end_ns));
    }
    return axis;
}

void axis_free(struct axis *axis) {
    free(axis->shifts_ns);
}
