#pragma once

/* Every view of one process. Its texts and rows hold until analysis_free, while the profile is open. */

#include "analyze/api_calls.h"
#include "analyze/causes.h"
#include "analyze/gpu_time.h"
#include "analyze/idle.h"
#include "analyze/kernels.h"
#include "analyze/origins.h"
#include "analyze/python.h"
#include "analyze/steps/steps.h"
#include "analyze/trailing_gap.h"

struct analysis {
    struct profile *profile;
    size_t process_index;
    const struct process_info *process;
    bool capture_ended; /* as profile_capture_ended */
    struct gpu_time_view gpu;
    struct kernel_view kernels;
    struct row_list api_calls; /* api_call */
    struct python_view python;
    struct origin_view origins;
    struct idle_view idle;
    struct cause_view causes;
    struct step_view steps;
    struct trailing_gap trailing_gap;

    /* What the views point into. */
    struct names names;
    struct summary summary;
    struct stack_tree stacks;
};

/* The analysis needs freeing even if it fails. */
int analysis_build(struct analysis *analysis, struct profile *profile, size_t process, struct error *err);
void analysis_free(struct analysis *analysis);
