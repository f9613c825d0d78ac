#pragma once

/* Finds where each kernel is mostly launched from. */

#include "store/row_list.h"
#include "store/summary_rows.h"

struct origins {
    struct tally rows; /* kernel_origin_row */
};

void origins_add(struct origins *origins, uint32_t name, const struct work_origin *origin,
                 int64_t duration_ns);
/* By name, and then by time, most first. */
struct row_list origins_finish(struct origins *origins);
