#pragma once

/* How well a lane's ends agree with those of another, once its clock is shifted. It looks at a sample, so
 * that its cost does not grow with the lanes. */

#include "analyze/cluster/matching.h"
#include "base/clock.h"

#define MAX_SAMPLES 32
/* What the timestamps of two GPUs differ by even on one host. */
#define MIN_SLACK_NS (5 * MICROSECOND_NS)

/* A lane to compare others with. */
struct reference {
    const struct lane *lane;
    const struct arrival **by_kind; /* and then by end */
};

struct shift {
    int64_t offset_ns; /* at the time `at_ns` */
    int64_t at_ns;
    double drift;
};

struct fit {
    struct shift shift;
    int samples, pairs; /* within the reference's window, and those that have a partner there */
    int uneven_pairs;
    int64_t residual_ns; /* the median by which partners end later */
    int64_t spread_ns;   /* three quarters of the pairs are within this of that median */
    int64_t transfer_ns; /* the median of the pairs' shorter durations */
};

/* The caller frees `by_kind`. */
struct reference reference_make(const struct lane *lane);
/* The index in `by_kind` of the first that is not before this kind and time. */
size_t reference_find(const struct reference *reference, uint32_t kind, int64_t end_ns);

int64_t shift_apply(struct shift shift, int64_t time_ns);
struct fit measure_fit(const struct lane *lane, const struct reference *reference, struct shift shift,
                       int max_samples);
/* Moves a shift to where each end's nearest of its kind lies, however far that is. With `drifts`, the clocks
 * may also run at different rates. */
struct shift measure_nearest(const struct lane *lane, const struct reference *reference, struct shift shift,
                             bool drifts);
