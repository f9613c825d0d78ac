#pragma once

#include "store/summary/summary.h"

/* One row per function of the GPU's runtime or driver, over all threads. */
struct api_call {
    const char *name;
    uint32_t kind; /* enum api_call_kind */
    int64_t count, failed, total_ns, max_ns, bytes;
    int64_t gpu_events, gpu_ns; /* 0 also where kernels were not recorded */
};

/* The rows are api_call, by time on the host, most first. */
struct row_list api_call_view_build(const struct summary *summary, const struct names *names);
