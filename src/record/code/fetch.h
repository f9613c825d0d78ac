#pragma once

/* Reads one of the job's source files on a thread of its own, which has the job's rights and may be left
 * behind in a file system that hangs. */

#include "proc/process.h"

#include <stdatomic.h>

struct fetch {
    atomic_bool is_done; /* before that, the rest is the thread's */
    char *text;          /* without secrets; or NULL, and see `err` */
    bool is_newer;       /* than the process */
    struct error err;
};

struct fetch *fetch_start(const struct process *process, const char *path, size_t limit);
/* Whether it is done or not. Takes NULL too. */
void fetch_release(struct fetch *fetch);
