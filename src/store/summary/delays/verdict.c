#include "store/summary/delays/verdict.h"

/* A job that trains never runs out of work, and one with steps of its own naming does not sleep for want of
 * it. Any other may be a server. */
static bool may_be_resting(const struct instant *instant) {
    if (instant->job_roles & ROLE_TRAINS)
        return false;
    bool serves = instant->job_roles & ROLE_SERVES;
    if (instant->wait == WAIT_LOCK || instant->wait == WAIT_INPUT || (serves && instant->wait == WAIT_SLEEP))
        return true;
    if (instant->roles & (ROLE_INPUT | ROLE_CHORE) || (instant->has_steps && !serves))
        return false;
    if (instant->is_sampled || instant->wait == WAIT_SLEEP)
        return instant->wait == WAIT_SLEEP;
    return instant->pace == PACE_STALL && !instant->in_range;
}

static bool is_input(const struct instant *instant) {
    if (instant->roles & ROLE_CHORE)
        return false;
    return instant->roles & ROLE_INPUT || (instant->roles & ROLE_PREPARES && instant->before_upload) ||
           (instant->roles & ROLE_QUEUE && instant->job_roles & ROLE_TRAINS);
}

static enum delay_cause cause_without_gpu(const struct instant *instant) {
    if (instant->roles & ROLE_PASS || !(instant->is_sampled || instant->is_aside))
        return DELAY_NONE;
    if (!instant->in_operator && may_be_resting(instant))
        return DELAY_RESTING;
    if (!instant->is_aside)
        return DELAY_NONE;
    return is_input(instant) ? DELAY_DATA : DELAY_HOST_WORK;
}

static enum delay_cause cause_of_gap(const struct instant *instant) {
    bool is_inner = instant->roles & ROLE_PASS || (instant->in_operator && !(instant->roles & ROLE_CHORE));
    if (!is_inner && may_be_resting(instant))
        return DELAY_RESTING;
    if (instant->pace == PACE_SHORT_GAP)
        return instant->follows_sync ? DELAY_SYNC : DELAY_LAUNCHING;
    if (!(instant->roles & ROLE_PASS) && is_input(instant))
        return DELAY_DATA;
    /* One wait at the end of a step is usual, and the work after it is the thing to look at. */
    bool is_interleaved = instant->in_series && !(instant->roles & ROLE_CHORE) && instant->wait == WAIT_NONE;
    if (instant->follows_sync && (is_inner || is_interleaved))
        return DELAY_SYNC;
    return is_inner ? DELAY_INNER_WORK : DELAY_HOST_WORK;
}

enum delay_cause instant_cause(const struct instant *instant) {
    if (instant->roles & ROLE_COMPILES)
        return DELAY_COMPILING;
    if (instant->roles & ROLE_COLLECTS)
        return DELAY_GC;
    if (instant->wait == WAIT_GIL)
        return DELAY_GIL;
    if (instant->roles & ROLE_LOADER)
        return DELAY_DATA;
    bool works = instant->is_sampled && instant->wait == WAIT_NONE && !instant->in_operator;
    /* Why another rank keeps this one waiting is for the cluster's rules to say. */
    if (instant->roles & ROLE_COMMUNICATES && instant->pace != PACE_SHORT_GAP && !works)
        return DELAY_NONE;
    return instant->pace == PACE_NO_GPU ? cause_without_gpu(instant) : cause_of_gap(instant);
}
