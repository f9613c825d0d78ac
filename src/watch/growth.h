#pragma once

/* Tells memory that keeps growing from peaks, single jumps and a cache that fills. It follows the least that
 * was in use in each window of time, for windows of several lengths. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define GROWTH_SCALES 6
#define GROWTH_WINDOWS 8

/* Zero it, then set the first two. */
struct growth {
    int64_t shortest_window_ns, least_bytes;

    struct rise {
        int64_t from_bytes, to_bytes, span_ns;
    } found; /* the last one */
    struct growth_scale {
        int64_t floors[GROWTH_WINDOWS], floor_bytes, since_ns;
        size_t count;
    } scales[GROWTH_SCALES];
};

/* True with a new `found`. After one, the next needs a quarter more memory. */
bool growth_add(struct growth *growth, int64_t time_ns, int64_t bytes);
/* What came before does not count as growth. */
void growth_restart(struct growth *growth);
