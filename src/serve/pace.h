#pragma once

/* A limit on how often something may happen. */

#include "base/clock.h"

#include <stdbool.h>

/* Zero is no limit. */
struct pace {
    int64_t per_second, burst;
};

/* `*paid_until_ns` is zero at first. Each event that is allowed moves it on by its share of a second. */
static inline bool pace_allows(struct pace pace, int64_t *paid_until_ns) {
    if (!pace.per_second)
        return true;
    int64_t now_ns = clock_now_ns(), share_ns = SECOND_NS / pace.per_second;
    int64_t until_ns = (*paid_until_ns > now_ns ? *paid_until_ns : now_ns) + share_ns;
    if (until_ns - now_ns > pace.burst * share_ns)
        return false;
    *paid_until_ns = until_ns;
    return true;
}
