#pragma once

/* Tells a lasting slowdown from noise, in steps of one kind. Steps are gathered into blocks, each long enough
 * for its mean to be steady, and blocks are held against a sample of all the earlier ones. */

#include <stddef.h>
#include <stdint.h>

#define PACE_SAMPLE 256

/* Zero it, then set the first two. */
struct pace {
    double factor;
    int64_t steady_ns;

    double usual_ns;       /* 0 until it is learnt */
    double slow_ns;        /* the mean step of a slowdown, or 0 */
    int64_t slow_since_ns; /* when they reached it */
    double limit_ns;       /* a block above it is slow */
    double recovery_ns;    /* the limit before the slowdown */
    double typical_ns;     /* it moves towards the median step */
    double noise;          /* the variance of steps over their squared mean */

    struct pace_block {
        int64_t since_ns, steps, step_ns;
        double weights, last_weight, squared_changes;
    } block;
    struct pace_run { /* slow blocks in a row */
        int64_t since_ns, blocks, steps, step_ns;
        double highest_mean;
    } run;
    int64_t quick_blocks; /* in a row */

    double sample[PACE_SAMPLE];
    size_t sample_count, blocks;
    unsigned thinning; /* it holds one block in 2 to this power */
};

void pace_add(struct pace *pace, int64_t end_ns, int64_t duration_ns);
/* For a hole in the steps. A slowdown that goes on after it is the same one. */
void pace_interrupt(struct pace *pace);
