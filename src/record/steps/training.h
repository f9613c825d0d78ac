#pragma once

/* Finds where one thread's training iterations end. Each step runs from the end of the one before. */

#include "record/steps/ledger.h"

struct training {
    struct found_step first; /* only its end is known, until the second shows what a whole one holds */
    int64_t last_end_ns;
    uint64_t closer; /* the optimizer that updates last in an iteration */
    bool framework_ends_steps;
};

/* `ending` gives the thread, the time and the entry point. The first is for the update that is the last of
 * `phases`, and the second for the end of a framework's own iteration. */
void training_see_update(struct training *training, struct phases *phases, struct found_step ending,
                         struct ledger *ledger);
void training_end_step(struct training *training, struct phases *phases, struct found_step ending,
                       struct ledger *ledger);
