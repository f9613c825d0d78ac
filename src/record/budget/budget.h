#pragma once

/* A capture that slows its job by no more than a given share: it records in bursts, the same in all its
 * processes, and leaves them free in between. docs/budget.md gives the rules. For the capture's thread. */

#include "record/budget/plan.h"
#include "record/roster.h"

/* Zero it, then set `roster`, and the plan as it says. */
struct budget {
    struct roster *roster;
    struct plan plan;

    enum { BUDGET_RESTING, BUDGET_STARTING, BUDGET_RECORDING, BUDGET_STOPPING } stage;
    uint32_t order; /* of the latest burst */
    bool is_unsettled;
    struct planned_burst burst;
    int64_t began_ns, due_ns;
};

/* `elapsed_ns` is of the capture. True if it must end, which adds a warning. */
bool budget_poll(struct budget *budget, int64_t now_ns, int64_t elapsed_ns);
/* Once the targets' threads are joined. It cuts their rows to the bursts. */
void budget_finish(struct budget *budget);
