#pragma once

/* How many of an SM's warps a launch can keep resident, on NVIDIA's cards. */

#include "store/manifest.h"
#include "store/summary_rows.h"

/* Of several that allow equally few blocks, the first is named. */
enum limiter { LIMITER_WARPS, LIMITER_BLOCKS, LIMITER_REGISTERS, LIMITER_SHARED_MEMORY, LIMITER_COUNT };

/* Shares of the SM's warps, from 0 to 1. */
struct occupancy {
    double theoretical;
    double estimated; /* as far as the grid fills the card; NaN if either's size is unknown */
    enum limiter limiter;
};

/* False where the card or the launch is not known well enough. `card` may be NULL. */
bool occupancy_find(const struct device_info *card, const struct launch_shape *shape,
                    struct occupancy *occupancy_ret);
const char *limiter_name(enum limiter limiter);
