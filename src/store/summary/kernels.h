#pragma once

/* Totals the GPU's events by name, by launch shape and by duration. */

#include "store/names.h"
#include "store/row_list.h"
#include "store/rows.h"
#include "store/summary/kernel_rows.h"

struct kernels {
    const struct names *names;
    struct tally rows;   /* kernel_summary_row */
    struct tally shapes; /* time per row, device and launch shape */
    struct kernel_duration_row durations[DURATION_BUCKETS];
};

enum gpu_class kernels_add(struct kernels *kernels, const struct gpu_event_row *event);
/* The event's place in `rows`, counted from 1; 0 if none like it was added. */
uint32_t kernels_find(const struct kernels *kernels, const struct gpu_event_row *event);
/* Fills in kernel_summary, kernel_shapes and kernel_durations. */
void kernels_finish(struct kernels *kernels, struct row_list tables[TABLE_COUNT]);
