#pragma once

/* Where a process's threads ran and waited. */

#include "analyze/analysis.h"
#include "store/cpu/tree.h"

/* One row per native function that a sample had. One that is on a stack twice counts once in its total. */
struct cpu_function {
    struct code_line code; /* `file` is its library; NULL for the row that stands for Python's bytecode */
    int64_t self_ns, kernel_ns, total_ns;
    /* Each is the one with most of its self time, or NULL. A caller is the nearest that has a name. */
    const struct native_node *user_line, *caller;
    int64_t user_line_ns, caller_ns;
    const void *last_stack;
};

struct cpu_library {
    const char *name; /* a path, or the name of a function that has none, such as [Python bytecode] */
    int64_t self_ns;
};

/* One row per place of waiting. */
struct cpu_wait_place {
    const struct native_node *call;      /* as the job called it: read, or else [futex]. NULL if not seen. */
    const struct native_node *caller;    /* the frame outside the C and C++ libraries that did; or NULL */
    const struct native_node *user_line; /* or NULL */
    int64_t blocked_ns, estimated_ns, waits;
    int64_t threads;
    uint32_t tid; /* of one of them */
};

struct cpu_thread {
    struct cpu_thread_row time;
    const char *name;                 /* or NULL */
    struct cpu_wait_place usual_wait; /* the one with most of its blocked time */
    bool is_idle;                     /* it hardly ran, and is not the main thread */
};

struct cpu_view {
    LIST(struct cpu_thread) threads; /* those that are not idle first, then by time on or for a CPU */
    struct tally threads_by_tid;
    size_t busy_threads;
    int64_t probe_ns; /* on the CPU, of gputap's own threads in the job. They count in nothing else here. */
    struct row_list functions; /* cpu_function: by self time, then total time */
    struct row_list libraries; /* cpu_library: by self time */
    struct row_list waits;     /* cpu_wait_place, of the threads that are not idle: by time */
    int64_t span_ns, on_cpu_ns, queued_ns, blocked_ns; /* the last of the threads that are not idle */
    int64_t samples, sampled_ns, kernel_ns;
    int64_t cut_ns, failed_ns;                   /* of sampled_ns, in stacks that lack their outer end */
    int64_t python_ns[PYTHON_MERGE_MISSING + 1]; /* sampled_ns by how sure the merge is */
    struct native_tree tree;
    bool has_failed;
    struct error error; /* if it has failed */
};

void cpu_view_build(struct cpu_view *view, const struct analysis *analysis);
/* NULL for one that is not the job's. */
struct cpu_thread *cpu_view_thread(const struct cpu_view *view, uint32_t tid);
void cpu_view_free(struct cpu_view *view);

/* For view.c: fill in `functions` and `libraries`; and `waits`, with each thread's usual one. */
void cpu_view_add_functions(struct cpu_view *view, const struct row_list *stacks);
void cpu_view_add_waits(struct cpu_view *view, const struct row_list *stacks);
