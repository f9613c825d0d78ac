#pragma once

#include "base/error.h"

#include <sched.h>
#include <stddef.h>
#include <sys/param.h>

/* The cores that this process may run on, up to `limit`. The call fails only on a host with very many. */
static inline int cores_up_to(int limit) {
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? MIN(CPU_COUNT(&cores), limit) : limit;
}

typedef int indexed_work(void *context, size_t index, struct error *err);

/* Calls `work` for each index below `count`, on this thread and on as many more as there are cores for, up to
 * `limit` in all. Indices are taken in order, and each that is taken is worked on. None is taken after a
 * failure, and `err` gets the first. */
int run_on_cores(int limit, size_t count, indexed_work *work, void *context, struct error *err);
