#pragma once

/* The time from a process's last GPU event to the end of GPU tracing. No share of GPU time covers it. */

#include "analyze/idle.h"

struct trailing_gap {
    int64_t start_ns, duration_ns; /* both 0 if there is none, or its end is not known */
    bool stalled;                  /* too long to be one of the job's usual pauses */
    uint32_t tid;
    uint32_t chosen_as;      /* enum gap_thread */
    int64_t samples;         /* of the chosen thread. If 0, `line` is empty. */
    struct python_line line; /* the one seen longest */
};

/* Its length needs only the summaries of devices and gaps. */
struct trailing_gap trailing_gap_find(const struct process_info *process, bool capture_ended,
                                      const struct summary *summary, const struct stack_tree *tree);
