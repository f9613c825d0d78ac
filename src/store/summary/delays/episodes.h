#pragma once

/* Joins each cause's neighbouring delays into episodes, and keeps the costliest. */

#include "store/row_list.h"
#include "store/summary/delays/rows.h"

/* Of one cause. Zero is the empty one. */
struct episodes {
    struct host_episode_row open, costliest[EPISODES_PER_CAUSE];
    int64_t count;
};

/* Delays come in order of time. */
void episodes_add(struct episodes *episodes, int64_t start_ns, int64_t end_ns, int64_t delay_ns);
void episodes_finish(struct episodes *episodes, enum delay_cause cause, struct row_list *rows);
