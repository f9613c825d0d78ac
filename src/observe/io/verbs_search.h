#pragma once

/* Finds the RDMA verbs functions of a process. */

#include "proc/maps.h"

#include <stdatomic.h>

enum verb_kind {
    VERB_PLAIN,
    VERB_REGISTERS, /* its third argument is a size in bytes */
    VERB_WAITS,     /* for an event; its thread may be cancelled there, which a return probe would upset */
    VERB_POSTS,     /* inlined into the job as a call to the device's provider */
};

struct verb {
    const char *name;
    enum verb_kind kind;
};

#define VERB_COUNT 35
extern const struct verb verbs[VERB_COUNT];

/* Each fills in the addresses of its verbs, and returns false if it finds none. */
bool verbs_find_exported(const struct process *process, const struct maps *maps,
                         uint64_t addresses[VERB_COUNT]);
/* This one searches the job's heaps for an open device, so it may take a second. `stop` ends it early. */
bool verbs_find_posting(const struct process *process, const struct maps *maps, const atomic_bool *stop,
                        uint64_t addresses[VERB_COUNT]);
bool verbs_device_is_open(const struct maps *maps);
