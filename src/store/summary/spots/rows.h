#pragma once

/* GPU work that could take less time, and where it comes from. docs/findings.md defines these rows. */

#include "store/schema.h"

enum spot_kind {
    SPOT_UNKNOWN,
    SPOT_COMPUTE, /* all of it */
    SPOT_PAGEABLE_COPY,
    SPOT_PLAIN_PRODUCT, /* of float32 matrices, without tensor cores */
    SPOT_PLAIN_HALF_PRODUCT,
    SPOT_FLOAT32_ATTENTION,
    SPOT_SLOW_STEP, /* only in spot_stack_row */
    /* A loop over small passes of a model, by what tells one pass from the next. */
    SPOT_LOOP_OF_CALLS,
    SPOT_LOOP_OF_INPUTS,
    SPOT_LOOP_OF_OUTPUTS,
    SPOT_LOOP_OF_PICKS,
    SPOT_GATHERED_LOOP,
    SPOT_BARE_LOOP, /* nothing does, so it may be the layers of one pass */
    SPOT_KIND_COUNT,
};

#define FIRST_LOOP_SPOT SPOT_LOOP_OF_CALLS

extern const struct labels spot_kind_labels;

/* One per kind, device, name and origin. */
struct work_spot_row {
    int64_t count, bytes, total_ns; /* of a loop: its kernels, and their time with the short gaps */
    int64_t critical_ns;            /* by how much the job would end sooner without it */
    int64_t idle_ns;                /* in the copies' calls, or in the loops */
    int64_t loops, passes;
    int64_t start_ns, end_ns; /* of the longest */
    uint32_t kind;            /* enum spot_kind */
    uint32_t device, name, operator_name, stack_id;
};

#define WORK_SPOT_COLUMNS                                                                         \
    LABELLED(kind, spot_kind_labels), COLUMN(device), NAMED("name_id", name),                     \
        NAMED("operator_name_id", operator_name), COLUMN(stack_id), COLUMN(count), COLUMN(bytes), \
        COLUMN(total_ns), COLUMN(critical_ns), COLUMN(idle_ns), COLUMN(loops), COLUMN(passes),    \
        COLUMN(start_ns), COLUMN(end_ns)

/* One per stack that was sampled while such work was launched, or in one of the longest steps. */
struct spot_stack_row {
    int64_t samples, weight_ns;
    uint32_t kind; /* enum spot_kind */
    uint32_t step; /* an index, of a slow step */
    uint32_t tid, stack_id;
};

#define SPOT_STACK_COLUMNS                                                                          \
    LABELLED(kind, spot_kind_labels), COLUMN(step), COLUMN(tid), COLUMN(stack_id), COLUMN(samples), \
        COLUMN(weight_ns)
