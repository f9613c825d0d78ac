#pragma once

/* The host's operators, modules, annotations and Python calls, and the GPU work that each caused. */

#include "store/stack_tree.h"
#include "store/summary/summary.h"

/* One row per kind and name. */
struct range {
    char *name;            /* a module's without "nn.Module: ", and a Python call's function */
    struct code_line code; /* of a Python call */
    const struct range_summary_row *times;
};

/* A work_origin in words. Each is NULL for none. */
struct origin {
    const char *call, *operator_name, *outer_operator, *module, *annotation;
    struct code_line code;
};

struct origin_view {
    /* range. By GPU time and then host time, most first: self time for operators, total time for modules and
     * annotations. Python calls go by their self time on the host. */
    struct row_list ranges[RANGE_OTHER + 1];
    int64_t gpu_ns; /* the durations of all GPU events, of which these are shares */
};

void origin_view_build(struct origin_view *view, const struct summary *summary, const struct names *names,
                       const struct stack_tree *tree);
void origin_view_free(struct origin_view *view);

struct origin origin_describe(const struct work_origin *origin, const struct names *names,
                              const struct stack_tree *tree);
/* The kernel_origin_row of one name, most time first. They lie in the summary. */
struct row_list origins_of_kernel(const struct summary *summary, uint32_t name);
