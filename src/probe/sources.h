#pragma once

/* The sources that record the host's side. Each reports into session->sources. For the probe's thread. */

#include "wire/session.h"

struct host_source {
    /* Called every few milliseconds while the source is wanted, so that it can start once the job has loaded
     * what it needs. It must not wait for the job: GPU records pile up meanwhile. */
    void (*tick)(void);
    /* After the last tick, and after GPU tracing has stopped. It takes every hook out, within a second. One
     * that rests is also stopped after each burst, and ticks again in the next. */
    void (*stop)(void);
    /* In a forked child, where no other thread exists and no lock of the job's may be taken. */
    void (*forget)(void);
};

/* The first also serves `shapes`. */
extern const struct host_source torch_source, nvtx_source, pycalls_source, memory_source, steps_source;

/* In a rest, those that record only in bursts are stopped, once they have shown whether they can start. */
void host_sources_tick(bool is_rest);
void host_sources_stop(void);
void host_sources_forget(void);
