#pragma once

/* The sources `kernels` and `cuda` for any vendor: when to start, and how to stop without harm. It reports
 * into the session. For the probe's thread. */

#include <stdbool.h>

void gpu_tracing_begin(void);
/* Starts tracing once the job uses a GPU, then collects. False if tracing must stop now. */
bool gpu_tracing_tick(void);
/* Removes every hook, or if that is not safe now, leaves tracing on and says so in the detach note. */
void gpu_tracing_stop(void);
/* Whether the job's driver shows its allocations only to its tracer, so that gpu_reason says why none are
 * seen. */
bool gpu_tracing_serves_memory(void);

/* Between captures, while tracing could not be stopped. */
bool gpu_tracing_is_on(void);
void gpu_tracing_retry_stop(void);
void gpu_tracing_discard(void);
bool gpu_tracing_is_wanted_by_job(void);

/* In a forked child, which can neither use the GPU nor stop the tracer. */
void gpu_tracing_forget(void);
