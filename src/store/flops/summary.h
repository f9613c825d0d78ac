#pragma once

/* Sums the counted calls by operator and by step. */

#include "store/flops/calls.h"

struct flops_summary {
    struct counted_calls calls; /* for the sweep to feed */
    struct tally operators;     /* operator_flops_row */
    LIST(struct step_share) shares;
    int64_t shares_end_ns; /* the start of the first call that found no room there */
};

struct flops_summary *flops_summary_start(struct profile *profile, size_t process, const struct names *names);
/* Frees the summary. `tables` must have its steps and devices. */
int flops_summary_finish(struct flops_summary *summary, struct row_list tables[TABLE_COUNT],
                         struct error *err);
