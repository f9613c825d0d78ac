#pragma once

/* What the doubles of the driver, the runtime and CUPTI share. They model what was measured on an H100, and
 * kill the job wherever the real card would. The GPU has no thread: work is done once its time has come. */

#include "base/clock.h"
#include "probe/gpu/nvidia/abi.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#define CARD_NAME "Double H100"
#define CARD_MEMORY_BYTES (UINT64_C(80) << 30)
#define CARD_COUNT 2 /* jobs use the first; byte i of card n's UUID is 16 * i + n */
#define ENDLESS INT64_MAX

struct dimensions {
    uint32_t x, y, z;
};

/* Every kernel adds its launch's extent to the sum that is its only argument. One without registers does as
 * the self-test's: its threads count themselves in the card's memory. */
struct kernel {
    const char *name;
    uint16_t registers;
    uint32_t static_shared_bytes;
    int64_t duration_ns; /* or ENDLESS: until the job lets it go */
};

static inline uint64_t extent_of(struct dimensions grid, struct dimensions block, size_t shared_bytes) {
    return grid.x + 3 * grid.y + 5 * grid.z + 7 * block.x + 11 * block.y + 13 * block.z + 17 * shared_bytes;
}

struct work {
    uint32_t kind; /* NV_ACTIVITY_ */
    const struct kernel *kernel;
    struct dimensions grid, block;
    uint32_t shared_bytes, stream, graph_id;
    uint64_t *sum, bytes, graph_node_id;
    uint8_t direction, source_kind, destination_kind;
    uint32_t device;
    int64_t start_ns, end_ns; /* of replayed work only */
};

/* When some work will all be done. */
struct horizon {
    int64_t ns;
    bool has_endless;
};

struct call {
    uint32_t domain, id; /* id 0 has no callback */
    const uint64_t *arguments;
    int32_t result;
    uint32_t correlation_id;
    bool is_outermost;
};

struct tracer {
    void (*on_call)(const struct call *call, uint32_t site);
    void (*on_work)(const struct work *work, struct horizon horizon, uint32_t correlation_id);
};

struct card {
    const struct tracer *_Atomic tracer;
    pthread_rwlock_t launch_lock;
    _Atomic int64_t busy_until_ns;
    _Atomic int calls_inside, hung_calls, open_captures, graphs, events, context_holds;
    _Atomic bool is_finalizing, endless_runs, module_load_hangs, has_old_cupti;
    /* CUPTI's state, where the job can report it without loading CUPTI. */
    _Atomic uint32_t enabled_kinds;
    _Atomic int subscribes, finalizes, event_queries;
    _Atomic long records; /* written or dropped */
};

static inline _Noreturn void kill_job(const char *why) {
    dprintf(STDERR_FILENO, "the job died: %s\n", why);
    _exit(70);
}

static inline struct horizon card_horizon(const struct card *card) {
    return (struct horizon){card->busy_until_ns, card->endless_runs};
}

static inline bool card_has_reached(const struct card *card, struct horizon horizon) {
    return clock_now_ns() >= horizon.ns && !(horizon.has_endless && card->endless_runs);
}

static inline void card_wait_for(const struct card *card, struct horizon horizon) {
    while (!card_has_reached(card, horizon))
        clock_sleep_ns(MILLISECOND_NS);
}
