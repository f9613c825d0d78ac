#pragma once

/* What a process's rows show of its health. */

#include "watch/pace.h"
#include "watch/policy.h"
#include "watch/recent.h"

/* Steps are compared with those of about their batch size. */
#define PACE_COUNT 24

/* Zero it, then set the first two. */
struct signs {
    const struct watch_policy *policy;
    uint32_t tid; /* of the thread that steps, or else the first */
    bool trains;  /* so that the time between steps counts too */

    struct recent recent;
    struct pace *paces[PACE_COUNT];
    int64_t usual_step_ns; /* of the latest kind whose pace is learnt, or 0 */
    int64_t step_end_ns;
    int64_t last_steps_ns[2];
    bool follows_step; /* with no hole */

    uint32_t stack_id, newest_stack_id;
    int64_t stack_since_ns;
    double moving_share, novel_share; /* of the thread's last samples */

    int64_t transfer_ns; /* when it last read or wrote in bulk */
    int64_t gpu_bytes;   /* on all cards, or 0 */
    bool is_gpu_own;     /* else those bytes are of all the cards' users */
    struct counter_row gpu_sum;
};

void signs_add(struct signs *signs, enum table_id table, const void *row);
/* Before the rows of a new target. Paces stay. */
void signs_restart(struct signs *signs);
/* The kind of step that has turned slow last, or NULL. */
const struct pace *signs_find_slow_pace(const struct signs *signs);
/* Since when the thread has stood in a call that waits for other ranks, or 0. */
int64_t signs_in_collective_since_ns(const struct signs *signs);
void signs_free(struct signs *signs);
