#pragma once

/* One walk through a process's time. It gives each piece of GPU work with where it came from, and the gaps
 * before it. Memory does not grow with the number of events. */

#include "store/summary/causes.h"

struct gpu_work {
    const struct gpu_event_row *event;
    const struct launch *launch; /* or NULL */
    bool launched_early; /* it has no launch, and its id says that this came before the first recorded call */
    struct host_place place;
    struct resumption resumption;
    struct found_gap device_gap, stream_gap;
};

struct sweep_options {
    /* May be NULL. A span comes before the work that was launched within it. */
    void (*see_span)(void *context, const struct span_row *span);
    /* These may be NULL too. `host` has taken the row by then. */
    void (*see_call)(void *context, const struct api_call_row *call);
    void (*see_sample)(void *context, const struct python_sample_row *sample);
    void *context;
    struct host_watcher watcher;
    struct host_labeller labeller;
};

/* A table's cursor, and the row at which it stands. */
struct feed {
    struct cursor *cursor;
    const void *row;
};

enum { FEED_SPANS, FEED_FLOWS, FEED_CALLS, FEED_SAMPLES, FEED_COUNT };

struct sweep {
    struct stack_tree stacks;
    struct host host;
    struct causes causes;
    struct api_call_row first_call; /* zero if there is none */

    const struct process_info *process;
    struct sweep_options options;
    struct cursor *events;
    struct feed feeds[FEED_COUNT];
    LIST(struct span_row) simultaneous;
    struct gpu_work work;
    bool ended;
};

/* The sweep needs closing even if it fails. */
int sweep_open(struct sweep *sweep, struct profile *profile, size_t process, const struct names *names,
               const struct sweep_options *options, struct error *err);
/* In order of start. It holds until the next call. After NULL, `host` and `causes` are whole. */
const struct gpu_work *sweep_next(struct sweep *sweep);
/* Tells of a failure to read. */
int sweep_close(struct sweep *sweep, struct error *err);
