#include "serve/axis.h"

#include "base/clock.h"

#include <stdlib.h>
#include <sys/param.h>

#define FURTHEST_START_NS (86400 * SECOND_NS)

static __int128 unix_start_ns(const struct manifest *manifest, const struct process_info *process) {
    return (__int128)process_clock_offset_ns(manifest, process) + process->start_ns;
}

struct axis axis_find(const struct manifest *manifest) {
    __int128 first_ns = (__int128)INT64_MAX * 2, last_ns = -first_ns;
    LIST_EACH (process, &manifest->processes) {
        if (process->end_ns <= process->start_ns)
            continue;
        first_ns = MIN(first_ns, unix_start_ns(manifest, process));
        last_ns = MAX(last_ns, unix_start_ns(manifest, process));
    }
    struct axis axis = {.shifts_ns = must_calloc(manifest->processes.count, sizeof *axis.shifts_ns),
                        .is_shared = last_ns - first_ns <= FURTHEST_START_NS};
    for (size_t i = 0; i < manifest->processes.count; i++) {
        const struct process_info *process = &manifest->processes.items[i];
        bool has_time = process->end_ns > process->start_ns;
        __int128 start_ns = axis.is_shared && has_time ? unix_start_ns(manifest, process) - first_ns : 0;
        axis.shifts_ns[i] = (int64_t)(start_ns - process->start_ns);
        if (has_time)
            axis.duration_ns = MAX(axis.duration_ns, axis_place(&axis, i, process->end_ns));
    }
    return axis;
}

void axis_free(struct axis *axis) {
    free(axis->shifts_ns);
}
