#pragma once

/* Which of each process's steps are the ones asked for. */

#include "record/iterations/iterations.h"

struct step_choice {
    bool takes_part;       /* it has steps, or will have */
    int64_t whole_from_ns; /* where its first whole step begins, or 0 */
    size_t first, count;
    struct stretch stretch; /* of those steps */
};

/* One for each target. The caller frees. */
struct step_choice *steps_choose(const struct roster *roster, const struct iteration_request *request);
