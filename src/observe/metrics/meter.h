#pragma once

/* A meter reads one thing, such as a card or a cgroup, once for all who subscribe. Each has a thread of its
 * own that nobody waits for, since any reading may be slow or hang. No call here waits for a reading. */

#include "observe/metrics/readings.h"
#include "proc/process.h"

struct meter_kind {
    const char *subject; /* for a message, such as "NVML" */
    int64_t interval_ns;
    int64_t least_span_ns; /* from the first reading to one that gives all values */
    bool has_only_levels;  /* so that a last reading would add nothing */
    size_t state_size;     /* it starts zeroed */
    /* For the first subscriber, on its thread; it must not block. May be NULL, as may `close`. */
    void (*open)(void *state, const struct process *process);
    void (*read)(void *state, const char *key, struct readings *readings);
    void (*close)(void *state);
};

struct subscription;

/* From now on no meter of this process is read more often than this. */
void meters_slow_down(int64_t interval_ns);

/* `key` tells the things of one kind apart. The newest levels are there at once. */
struct subscription *meter_subscribe(const struct meter_kind *kind, const char *key,
                                     const struct process *process);
/* Swaps what has come for the list, which it empties. The texts hold until meter_unsubscribe. Returns how
 * many samples were lost since the last call. */
int64_t meter_take(struct subscription *subscription, sample_list *samples);
/* Asks for a reading that covers the time up to then. True once that has come, or is not worth waiting for.
 */
bool meter_finish(struct subscription *subscription, int64_t end_ns);
/* What is missing and why, or NULL. The caller frees. */
char *meter_trouble(struct subscription *subscription);
void meter_unsubscribe(struct subscription *subscription);

/* One reading on the calling thread, for `doctor`. */
void meter_read_once(const struct meter_kind *kind, const char *key, const struct process *process,
                     struct readings *readings);
