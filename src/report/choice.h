#pragma once

/* Which of a profile's processes a report covers. */

#include "base/error.h"
#include "store/manifest.h"

/* Zero is all of them. */
struct process_choice {
    enum { CHOOSE_ALL, CHOOSE_PID, CHOOSE_RANK } by;
    int64_t id;
};

/* Of several that match, it takes the first that used a GPU, or else the first. The error lists the choices.
 */
int choice_resolve(struct process_choice choice, const struct manifest *manifest,
                   struct process_range *range_ret, struct error *err);
