#pragma once

#include <pthread.h>
#include <sched.h>
#include <sys/param.h>

/* The cores that this process may run on, up to `limit`. The call fails only on a host with very many. */
static inline int cores_up_to(int limit) {
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? MIN(CPU_COUNT(&cores), limit) : limit;
}

/* Runs `work` on this thread, and beside it on as many more as there are cores for, up to `limit` in all. */
static inline void run_on_cores(int limit, void *(*work)(void *), void *argument) {
    pthread_t helpers[16];
    int wanted = MIN(cores_up_to(limit) - 1, (int)(sizeof helpers / sizeof *helpers)), started = 0;
    while (started < wanted && pthread_create(&helpers[started], NULL, work, argument) == 0)
        started++;
    work(argument);
    while (started)
        pthread_join(helpers[--started], NULL);
}
