#pragma once

/* The GPU's idle time, and the Python lines that ran meanwhile. */

#include "analyze/causes.h"
#include "analyze/line_tally.h"
#include "store/summary/summary.h"

/* One row for each of a device's longest gaps. */
struct gap {
    const struct gpu_gap_row *row;
    int64_t duration_ns;
    enum gap_cause cause;
    struct activity activity;
    int64_t queued_ns;           /* of it, after the next work's launch had returned; or UNKNOWN_NUMBER */
    const char *previous, *next; /* the work on either side */
    int64_t samples;             /* of the chosen thread. If 0, `line` is empty. */
    struct python_line line;     /* the one seen longest */
};

struct idle_view {
    LIST(struct gap) gaps; /* longest first */
    /* python_line, over all gaps however short. A sample that falls in a gap counts with its whole weight,
     * which is right on average; the rows are scaled down if they would exceed the idle time. */
    struct row_list lines;
    int64_t samples;
};

void idle_view_build(struct idle_view *view, const struct summary *summary, const struct stack_tree *tree,
                     const struct names *names, int64_t idle_ns);
