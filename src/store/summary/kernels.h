#pragma once

/* Totals the GPU's events by name, and finds the launch shape that took each name the most time. */

#include "store/names.h"
#include "store/row_list.h"
#include "store/rows.h"
#include "store/summary_rows.h"

struct kernels {
    const struct names *names;
    struct tally rows;   /* kernel_summary_row */
    struct tally shapes; /* time per row and launch shape */
};

enum gpu_class kernels_add(struct kernels *kernels, const struct gpu_event_row *event);
/* The event's place in `rows`, counted from 1; 0 if none like it was added. */
uint32_t kernels_find(const struct kernels *kernels, const struct gpu_event_row *event);
struct row_list kernels_finish(struct kernels *kernels);
