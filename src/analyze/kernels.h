#pragma once

#include "store/summary/summary.h"

/* One row per name, over all devices. */
struct kernel {
    const char *name;
    const struct kernel_summary_row *times;
};

/* Both lists go by total time, most first, and then by name. */
struct kernel_view {
    LIST(struct kernel) kernels;
    LIST(struct kernel) transfers; /* copies and memsets */
    int64_t kernel_ns, launches;   /* sums over `kernels` */
};

void kernel_view_build(struct kernel_view *view, const struct summary *summary, const struct names *names);
