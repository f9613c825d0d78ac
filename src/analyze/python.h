#pragma once

/* Where the Python threads spent their wall time. All times are sums of sample weights. */

#include "analyze/line_tally.h"
#include "store/summary/summary.h"

/* One row per thread that was sampled. */
struct python_thread {
    uint32_t tid;
    const char *name; /* or NULL */
    int64_t samples, total_ns, on_cpu_ns, gil_ns;
    const struct stack_node *usual_stack; /* the one seen longest; NULL if the profile lacks it */
    int64_t usual_ns;
    bool calls_gpu;
    bool idle;    /* it waited in one place for nearly the whole capture */
    bool counted; /* in the functions and lines below */
};

/* One row per function. A function that is on a stack twice counts once in its totals. */
struct python_function {
    struct code_line code; /* the line of its definition */
    bool is_user;
    int64_t self_ns, self_on_cpu_ns, total_ns, total_on_cpu_ns;
    int hot_line; /* with the most self time; 0 if it has none */
    int64_t hot_line_ns;
    const void *last_stack;
};

struct python_view {
    struct row_list threads;   /* python_thread: the counted ones first, then by time on the CPU */
    struct row_list functions; /* python_function: by self time, then total time */
    struct row_list lines;     /* python_line */
    size_t counted_threads;
    int64_t total_ns, on_cpu_ns; /* of the counted threads */
    /* Of the main thread, counted or not: its time, and the line that it was at longest, if any. */
    int64_t main_ns;
    struct python_line main_line;
};

/* `thread_names` holds thread_row. */
void python_view_build(struct python_view *view, const struct summary *summary, const struct stack_tree *tree,
                       const struct row_list *thread_names, const struct names *names, int64_t pid);
/* Only the view's totals, which need only the summaries of Python and of calls. */
struct python_view python_view_totals(const struct summary *summary, int64_t pid);
/* Whether the main thread was mostly off the CPU at its `main_line`. */
bool python_main_thread_waits(const struct python_view *view);
/* NULL for a thread that was never sampled. */
const struct python_thread *python_view_thread(const struct python_view *view, uint32_t tid);
