#include "serve/timeline/axis.h"

#include "base/cleanup.h"
#include "store/row_list.h"

#include <sys/param.h>

/* Processes further apart than this are of different runs, or have clocks that say nothing of each other. */
#define MAX_PAUSE_NS (INT64_C(24) * 3600 * 1000000000)

struct window {
    __int128 start_ns, end_ns; /* on the shared clock */
    size_t process;
};

static int compare_starts(const void *left, const void *right) {
    const struct window *a = left, *b = right;
    return (a->start_ns > b->start_ns) - (a->start_ns < b->start_ns);
}

struct axis *axis_find(const struct manifest *manifest, const struct cluster *cluster) {
    size_t count = manifest->processes.count;
    struct axis *axis = must_calloc(1, sizeof *axis + count * sizeof *axis->processes);
    AUTO_FREE struct window *windows = must_calloc(count, sizeof *windows);
    for (size_t i = 0; i < count; i++) {
        const struct process_info *info = &manifest->processes.items[i];
        const struct rank_totals *rank =
            cluster && i < cluster->ranks.count ? &cluster->ranks.items[i] : NULL;
        bool is_fitted = rank && (rank->clock_offset_ns || rank->clock_uncertainty_ns);
        __int128 shift_ns =
            (__int128)process_clock_offset_ns(manifest, info) + (is_fitted ? rank->clock_offset_ns : 0);
        windows[i] =
            (struct window){info->start_ns + shift_ns, MAX(info->start_ns, info->end_ns) + shift_ns, i};
        axis->processes[i].alignment = is_fitted ? ALIGNED_BY_COLLECTIVES : ALIGNED_BY_CLOCK;
        axis->processes[i].uncertainty_ns = is_fitted ? rank->clock_uncertainty_ns : UNKNOWN_NUMBER;
    }
    rows_sort(windows, count, sizeof *windows, compare_starts);
    __int128 zero_ns = 0, reached_ns = 0;
    for (size_t i = 0; i < count; i++) {
        const struct window *window = &windows[i];
        const struct process_info *info = &manifest->processes.items[window->process];
        struct axis_process *process = &axis->processes[window->process];
        if (i == 0 || window->start_ns - reached_ns > MAX_PAUSE_NS ||
            window->start_ns - zero_ns > AXIS_MAX_NS / 2)
            zero_ns = reached_ns = window->start_ns;
        reached_ns = MAX(reached_ns, window->end_ns);
        if (zero_ns != windows[0].start_ns)
            process->alignment = ALIGNED_BY_START;
        process->origin_ns = (int64_t)MAX(info->start_ns - (window->start_ns - zero_ns), INT64_MIN);
        process->start_ns = axis_time_ns(axis, window->process, info->start_ns);
        process->end_ns = axis_time_ns(axis, window->process, MAX(info->start_ns, info->end_ns));
        axis->end_ns = MAX(axis->end_ns, process->end_ns);
    }
    return axis;
}
