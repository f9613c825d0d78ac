#pragma once

/* What the text and the JSON both say of a process's arithmetic. */

#include "analyze/analysis.h"
#include "store/flops/rows.h"
#include "store/json.h"

struct flops_totals {
    LIST(struct operator_flops_row) rows; /* the counted ones, those with most time first */
    int64_t flops, calls, uncounted_calls;
    enum timed_on timed_on;       /* the GPU if any call ran there, else the host */
    int64_t timed_flops, time_ns; /* of the calls that were timed there */
    double peak_share;            /* of those; 0 if unknown */
};

struct flops_totals flops_totals_build(const struct analysis *analysis);
void flops_totals_free(struct flops_totals *totals);

/* 0 where there is no time. */
double flops_rate(int64_t flops, int64_t time_ns);
/* 0 if unknown. */
double flops_peak_share(const struct operator_flops_row *row);

void add_flops_keys(json_t *process, const struct analysis *analysis);
