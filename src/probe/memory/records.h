#pragma once

/* For any thread. Nothing here waits. */

#include "probe/channel.h"
#include "probe/thread.h"

/* Hooks can fire after their capture, and in a forked child. */
extern _Atomic bool memory_is_on;

static inline bool memory_records_this_thread(void) {
    return atomic_load_explicit(&memory_is_on, memory_order_relaxed) && !this_thread.does_probes_work;
}

static inline bool memory_send(const struct memory_record *record) {
    bool fits = ring_write(RING_OF(session->memory.ring), record);
    if (!fits)
        session->dropped[PROBE_SOURCE_MEMORY]++;
    return fits;
}

static inline void memory_send_setting(const char *name, const char *value) {
    memory_send(&(struct memory_record){.kind = MEMORY_RECORD_SETTING,
                                        .setting = {channel_intern(name), channel_intern(value)}});
}
