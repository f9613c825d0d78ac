#pragma once

/* Follows the calls of operators whose FLOPs are known through a sweep, each with the GPU work that it
 * launched. Memory is fixed: the calls wait for their work in a window, and leave it in order. */

#include "store/flops/formulas.h"
#include "store/summary/sweep.h"

struct counted_call {
    struct flops_key key;
    int64_t start_ns, gpu_start_ns;
    int64_t flops, time_ns;
    uint32_t tid;
};

/* Zero it, then set the first five. */
struct counted_calls {
    struct profile *profile;
    size_t process;
    const struct names *names;
    void (*take)(void *context, const struct counted_call *call);
    void *context;

    struct name_facts *name_facts; /* by name */
    LIST(struct waiting_call) window;
    uint32_t labels_before; /* the window's first has the next */
    struct tally works;     /* arithmetic, by arguments and operator */
    int status;
    struct error err;
};

/* A host_labeller's function, whose context is the counted_calls. */
uint32_t counted_calls_label(void *context, const struct span_row *span, uint32_t outer_label);
void counted_calls_add_work(struct counted_calls *calls, const struct gpu_work *work);
/* Hands on the calls that remain, and frees all. */
int counted_calls_finish(struct counted_calls *calls, struct error *err);
