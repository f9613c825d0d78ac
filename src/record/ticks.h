#pragma once

/* Puts the processor's time stamp counter on our clock. The kernel makes that clock from the same counter, at
 * a rate that it adjusts slowly, so between two instants at which both were read it is a straight line. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Some seconds of them: far more than the recorder can be behind. */
#define TICK_ANCHORS 4096

struct tick_clock {
    struct tick_anchor {
        int64_t ticks, ns;
        double ns_per_tick; /* since the one before */
    } anchors[TICK_ANCHORS];
    size_t count, last_used;
};

/* False unless the kernel trusts the counter to agree on all processors. */
bool tick_clock_start(struct tick_clock *clock);
/* To be called every few milliseconds. */
void tick_clock_add_anchor(struct tick_clock *clock);
/* The time plus the offset, or 0 for ticks of the future or of too long ago. It keeps the order of ticks. */
int64_t tick_clock_convert(struct tick_clock *clock, int64_t ticks, int64_t offset_ns);
/* The same for both ends, in place. A start of too long ago, as of a call that waited for a minute, is
 * reckoned back from the end. */
void tick_clock_convert_span(struct tick_clock *clock, int64_t *start, int64_t *end, int64_t offset_ns);
