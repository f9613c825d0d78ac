#pragma once

#include <stdbool.h>
#include <stdint.h>

/* One per step, in order of their start. A process's steps are all marked or all inferred. The GPU's times
 * are sums over devices, and the four parts make the step's span. */
struct step_summary_row {
    int64_t start_ns, duration_ns;
    int64_t gpu_events;
    int64_t compute_ns, exposed_comm_ns, exposed_memory_ns, idle_ns;
    int64_t comm_ns, memory_ns;
    uint32_t name;
    uint32_t marks;   /* how many separate stretches of time bear its name; 0 if it is inferred */
    bool more_follow; /* in the last row: later steps were left out */
};

#define STEP_SUMMARY_COLUMNS                                                                          \
    COLUMN(start_ns), COLUMN(duration_ns), NAMED("name_id", name), COLUMN(marks), COLUMN(gpu_events), \
        COLUMN(compute_ns), COLUMN(exposed_comm_ns), COLUMN(exposed_memory_ns), COLUMN(idle_ns),      \
        COLUMN(comm_ns), COLUMN(memory_ns), COLUMN(more_follow)

/* Later marks or inferred steps are left out, which bounds memory. */
#define MAX_STEPS 1000000

/* What the name of a mark of PyTorch's begins with. Its number follows. */
#define PROFILER_STEP_PREFIX "ProfilerStep#"
