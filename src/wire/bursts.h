#pragma once

/* A capture with a budget rests and records in turn. Each order is one higher than the last: odd for a rest,
 * even for a burst. A capture without a budget has the order 0 throughout. */

#include <stdbool.h>
#include <stdint.h>

#define FIRST_REST 1

static inline bool order_is_rest(uint32_t order) {
    return order % 2;
}

/* Of the latest burst. A time is 0 until it comes. */
struct burst_times {
    int64_t began_ns;  /* when the job could first feel it */
    int64_t on_ns;     /* every source that can be is on */
    int64_t traced_ns; /* GPU tracing is on */
    int64_t until_ns;  /* the first source stops */
    int64_t off_ns;    /* the job is free again */
};
