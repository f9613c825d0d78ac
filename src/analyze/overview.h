#pragma once

/* All processes side by side, and a few that stand for the rest. */

#include "analyze/analysis.h"

#define OVERVIEW_EXAMPLES 3

/* One row per process, in the manifest's order. */
struct process_digest {
    const struct process_info *process;
    struct gpu_time gpu; /* over its devices */
    int64_t python_ns, python_on_cpu_ns;
};

struct example {
    const char *why; /* such as "the most idle"; NULL where all processes are examples */
    struct analysis analysis;
};

struct overview {
    const struct manifest *manifest;
    bool capture_ended;
    LIST(struct process_digest) processes;
    struct gpu_time gpu;
    size_t gpu_processes;
    const struct process_digest *least_busy, *most_busy; /* NULL if no GPU ran anything */
    struct example examples[OVERVIEW_EXAMPLES];
    size_t example_count;
    const struct analysis *typical; /* one of the examples; NULL if there is no process */
};

/* The overview needs freeing even if it fails. */
int overview_build(struct overview *overview, struct profile *profile, struct error *err);
void overview_free(struct overview *overview);
