#pragma once

/* The one cause of an instant in which the job waits for its host. docs/findings-host.md has the rules. */

#include "store/rows.h"
#include "store/summary/delays/roles.h"
#include "store/summary/delays/rows.h"

enum pace {
    PACE_SHORT_GAP,
    PACE_STALL,
    PACE_NO_GPU, /* all of the thread's time counts */
};

struct instant {
    enum pace pace;
    unsigned roles;        /* of its code and the ranges around it */
    unsigned job_roles;    /* of anything that the job has done */
    enum thread_wait wait; /* of the thread that feeds the GPU */
    bool is_sampled;
    bool has_steps;     /* marked ones */
    bool in_operator;   /* or in a call of the GPU's runtime */
    bool in_range;      /* that the program named */
    bool is_aside;      /* without a GPU: it is known to be no part of a step's computing */
    bool follows_sync;  /* it would be hidden, had the host not waited for the GPU */
    bool before_upload; /* in a stall that a copy to the GPU ends */
    bool in_series;     /* of such waits, with little work between them */
};

enum delay_cause instant_cause(const struct instant *instant);
