#pragma once

/* Chooses among the offsets that fit. A job's iterations resemble each other, so there are often several. */

#include "analyze/cluster/fit.h"

#define MAX_CANDIDATES 20

struct candidates {
    struct fit fits[MAX_CANDIDATES];
    size_t count;
};

/* Of two with the same offset, the better stays. */
void candidates_add(struct candidates *candidates, const struct fit_question *question,
                    const struct fit *fit);
/* NULL if there is none, or it cannot be told which is right. */
const struct fit *candidates_choose(const struct candidates *candidates, const struct fit_question *question);
