#pragma once

/* Follows the host's threads through time: which ranges each is in, and so where each call comes from. Rows
 * must come in one order of time; at one time, longer spans first, then flows, calls and samples. */

#include "store/summary/calls.h"
#include "store/summary/history.h"

struct host_thread;
struct operator_mark;
struct forward_mark;

/* Told of each stretch in which a thread stays at one place. `call` is a name, or 0. */
struct host_watcher {
    void (*spend)(void *context, const struct host_place *place, uint32_t call, int64_t duration_ns);
    void *context;
};

/* Gives an operator the label that the launches within it carry, from that of the operator around it. */
struct host_labeller {
    uint32_t (*label)(void *context, const struct span_row *span, uint32_t outer_label);
    void *context;
};

struct host {
    const struct names *names;
    struct call_tree tree;
    struct calls calls;
    struct host_watcher watcher;
    struct host_labeller labeller;
    int64_t horizon_ns; /* no gap that is still to be explained starts before it */
    uint32_t main_tid;  /* of the thread with most operators and Python calls so far, or 0 */
    int64_t most_ranges;

    struct tally threads; /* pointers to host_thread */
    struct host_thread *last_thread;
    struct operator_mark *operators; /* recent ones, by external id */
    struct forward_mark *forwards;   /* recent ones, by flow id */
};

void host_add_span(struct host *host, const struct span_row *span);
void host_add_flow(struct host *host, const struct flow_row *flow);
void host_add_call(struct host *host, const struct api_call_row *call);
void host_add_sample(struct host *host, const struct python_sample_row *sample);
/* Where the work comes from. `launch` may be NULL. */
struct host_place host_place_of(struct host *host, const struct gpu_event_row *event,
                                const struct launch *launch);
bool call_waits_for_gpu(const struct api_call_row *call);
/* At the time of the thread's last row. */
struct host_activity host_activity_now(struct host *host, uint32_t tid);
/* The thread's history, which is whole up to a time that the rows have reached. */
const struct history *host_history(struct host *host, uint32_t tid, int64_t until_ns);
/* Ends every range, and frees all but `tree` and `calls`. */
void host_finish(struct host *host);
