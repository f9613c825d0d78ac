#pragma once

/* What names and launch shapes say of a process's kernels. */

#include "analyze/kernels.h"
#include "analyze/traits/occupancy.h"
#include "store/summary/families.h"

/* A mean over launches, weighted by their time. */
struct weighted {
    double sum, weight;
};

/* NaN if no launch had a value. */
double weighted_mean(struct weighted value);

struct occupancy_means {
    struct weighted theoretical, estimated;
};

struct kernel_traits {
    struct kernel_nature nature;
    struct occupancy_means occupancy;
    const char *limiter; /* of the shape with the most time; NULL if it is unknown */
    int64_t limiter_ns;
    int64_t shapes;
};

struct family {
    enum kernel_family family;
    int64_t count, total_ns;
    int64_t tensor_ns[TENSOR_USE_COUNT];
    struct occupancy_means occupancy;
    const char *top_kernel;
};

struct trait_view {
    struct kernel_traits *kernels;        /* in the order of the kernel view's */
    struct family families[FAMILY_COUNT]; /* by time, most first */
    size_t family_count;
    struct family all;
};

void trait_view_build(struct trait_view *view, const struct kernel_view *kernels,
                      const struct summary *summary, const struct process_info *process);
void trait_view_free(struct trait_view *view);
