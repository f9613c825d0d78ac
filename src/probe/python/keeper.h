#pragma once

/* The thread that takes the GIL for the probe, whose own thread must never wait for it. It puts hooks in and
 * takes them out, and ends once none is wanted. */

#include "probe/python/api.h"

#include <stdatomic.h>

/* One thing that lives in the interpreter. Its functions run with the GIL, except `is_due`. */
struct tenant {
    /* Returns why it cannot, having changed nothing, or NULL. It is then tried again, ever more rarely. */
    const char *(*put_in)(void);
    void (*take_out)(void);
    /* Between the two: whether to take the GIL for `tend`. Asked every few milliseconds. */
    bool (*is_due)(void);
    void (*tend)(void);

    /* Each is a capture's generation, or 0. */
    _Atomic uint32_t wanted, installed;
    _Atomic(const char *) refusal;
    int64_t wanted_ns, retry_ns, patience_ns;
};

extern struct tenant watch_tenant, calls_tenant, memory_tenant;

/* Hooks can fire after their capture, and in a forked child. */
static inline bool tenant_is_active(const struct tenant *tenant) {
    uint32_t installed = atomic_load_explicit(&tenant->installed, memory_order_relaxed);
    return installed && installed == atomic_load_explicit(&tenant->wanted, memory_order_relaxed);
}

/* These mirror `struct host_source`. The first returns NULL once the tenant is in, else why not, which is
 * empty at first. */
const char *keeper_tick(struct tenant *tenant);
void keeper_stop(struct tenant *tenant, char *remains);
void keeper_forget(struct tenant *tenant);
bool keeper_finds_python(void);
