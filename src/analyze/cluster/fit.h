#pragma once

/* Decides whether two lanes ran the same collectives, and by how much their clocks differ. */

#include "analyze/cluster/measure.h"

#define ANY_LEEWAY INT64_MAX

struct fit_question {
    const struct lane *lane;
    const struct reference *reference;
    int64_t expected_ns, leeway_ns; /* the offset that is likely, and how far from it the true one can be */
    int64_t hint_ns;                /* another that is worth trying */
    bool needs_close_ends;          /* nothing but their times says that they are of one group */
    bool may_search;
};

/* False if no offset fits, or several fit equally. */
bool fit_find(const struct fit_question *question, struct fit *fit_ret);
/* Less is better. */
double fit_doubt(const struct fit *fit);
