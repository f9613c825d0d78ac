#pragma once

/* Decides whether two lanes ran the same collectives, and by how much their clocks differ. */

#include "analyze/cluster/measure.h"

#include <stdlib.h>

#define ANY_LEEWAY INT64_MAX
/* Two runs of one job do not repeat their times as closely as this. */
#define SHARP_NS (25 * MICROSECOND_NS)

struct fit_question {
    const struct lane *lane;
    const struct reference *reference;
    int64_t expected_ns, leeway_ns; /* the offset that is likely, and how far from it the true one can be */
    int64_t hint_ns;                /* another that is worth trying */
    bool needs_close_ends;          /* nothing but their times says that they are of one group */
    bool on_host;                   /* where the scheduler scatters the ends */
    bool may_search;
};

/* False if no offset fits, or several fit equally. */
bool fit_find(const struct fit_question *question, struct fit *fit_ret);
/* How far apart the ends of one collective usually are. */
int64_t fit_close_ns(int64_t transfer_ns, bool is_uneven);
bool fit_is_beyond_doubt(const struct fit *fit);
/* The spread, and more for each sample without a partner. */
double fit_scatter(const struct fit *fit);
/* The same, and more where it rests on few pairs. */
double fit_doubt(const struct fit *fit);

static inline int64_t fit_surprise_ns(const struct fit_question *question, const struct fit *fit) {
    return llabs(fit->shift.offset_ns - question->expected_ns);
}
