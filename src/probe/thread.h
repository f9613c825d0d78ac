#pragma once

/* What the sources know of the thread that they run on. */

#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

struct probe_thread {
    int32_t tid;
    /* Set around what the probe itself asks of the job's libraries, which no source may record. */
    bool does_probes_work;
};

extern _Thread_local struct probe_thread this_thread;

/* In the job's own pid namespace. */
static inline int32_t thread_id(void) {
    if (!this_thread.tid)
        this_thread.tid = (int32_t)syscall(SYS_gettid);
    return this_thread.tid;
}
