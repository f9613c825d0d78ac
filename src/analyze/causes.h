#pragma once

/* Why the GPU was idle. */

#include "store/stack_tree.h"
#include "store/summary/summary.h"

/* A host_activity in words. Each is NULL for none. */
struct activity {
    const char *annotation, *operator_name, *call;
    struct code_line code;
};

struct cause_times {
    int64_t count[GAP_CAUSE_COUNT], total_ns[GAP_CAUSE_COUNT], max_ns[GAP_CAUSE_COUNT];
};

/* One row per device, or per stream, that has a gap. */
struct lane_causes {
    uint32_t device, stream;
    struct cause_times times;
};

struct late_activity {
    struct activity activity;
    int64_t idle_ns;
};

struct cause_view {
    struct cause_times total;         /* over the devices; it adds up to their idle time */
    struct row_list devices, streams; /* lane_causes, by id */
    struct row_list late; /* late_activity, most time first. Calls within an operator count for it. */
};

struct activity activity_describe(const struct host_activity *activity, const struct names *names,
                                  const struct stack_tree *tree);
void cause_view_build(struct cause_view *view, const struct summary *summary, const struct names *names,
                      const struct stack_tree *tree);
/* The one with most time. */
enum gap_cause cause_times_top(const struct cause_times *times);
void cause_view_free(struct cause_view *view);
