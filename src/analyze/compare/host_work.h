#pragma once

/* Enters the host's work in a ledger. A call counts in the step in which it begins, and its time in the steps
 * that it overlaps. */

#include "analyze/compare/ledger.h"
#include "store/rows.h"

struct host_work {
    struct step_ledger *ledger;
    struct tally nests;     /* by thread and kind */
    struct tally open_ends; /* by thread and name: when its outermost call ends */
};

/* The key of a range. `frame` is that of a Python call, or 0. */
struct work_key range_key(const struct analysis *analysis, enum work_kind kind, uint32_t name,
                          uint32_t frame);

/* Spans must come in order of their start, the outer first. */
void host_work_add_span(struct host_work *host, const struct span_row *span);
/* Ends every span, and frees. */
void host_work_finish(struct host_work *host);

int host_work_read_calls(struct step_ledger *ledger, struct error *err);
/* Of the threads that the report counts. */
int host_work_read_samples(struct step_ledger *ledger, struct error *err);
