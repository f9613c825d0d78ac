#pragma once

/* Before 3.12: a thread's trace hook, put in front of the one that the job has set. It tells of the return of
 * a frame that was running before the evaluator went in. With the GIL. */

#include "probe/python/api.h"

enum thread_tracing {
    TRACING_OFF,
    TRACING_CALLS,   /* no hook: the evaluator sees this frame end */
    TRACING_RETURNS, /* with the hook */
};

void trace_hook_set(py_thread *thread, enum thread_tracing tracing);
/* Once all threads have got their hooks, and once all have lost them. */
void trace_hooks_recount(bool ours_are_in);
/* Whether the thread is running a trace or profile function. */
bool trace_hook_is_running(py_thread *thread);
