#pragma once

#include <sched.h>
#include <sys/param.h>

/* The cores that this process may run on, up to `limit`. The call fails only on a host with very many. */
static inline int cores_up_to(int limit) {
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? MIN(CPU_COUNT(&cores), limit) : limit;
}
