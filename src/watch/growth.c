#include "watch/growth.h"

#include <string.h>
#include <sys/param.h>

#define RISES (GROWTH_WINDOWS - 1)
#define LEAST_SHARE 50 /* one part in this many */

/* Each window adds its share, and the last ones nearly as much as the first. */
static bool rises_steadily(const int64_t floors[GROWTH_WINDOWS], int64_t least_bytes) {
    int64_t rise = floors[RISES] - floors[0];
    for (size_t i = 0; i < RISES; i++)
        if (floors[i + 1] - floors[i] < rise / RISES / 4)
            return false;
    return rise >= MAX(least_bytes, floors[0] / LEAST_SHARE) &&
           4 * (floors[RISES] - floors[RISES - 3]) >= 3 * (floors[3] - floors[0]);
}

/* True if a window has ended, and all are there. */
static bool add_to_scale(struct growth_scale *scale, int64_t window_ns, int64_t time_ns, int64_t bytes) {
    if (scale->since_ns && time_ns - scale->since_ns < window_ns) {
        scale->floor_bytes = MIN(scale->floor_bytes, bytes);
        return false;
    }
    memmove(scale->floors, scale->floors + 1, RISES * sizeof *scale->floors);
    scale->floors[RISES] = scale->floor_bytes;
    scale->count += scale->since_ns != 0;
    scale->since_ns = time_ns;
    scale->floor_bytes = bytes;
    return scale->count >= GROWTH_WINDOWS;
}

bool growth_add(struct growth *growth, int64_t time_ns, int64_t bytes) {
    bool is_found = false;
    int64_t window_ns = growth->shortest_window_ns;
    for (struct growth_scale *scale = growth->scales; scale < growth->scales + GROWTH_SCALES; scale++) {
        if (add_to_scale(scale, window_ns, time_ns, bytes) &&
            rises_steadily(scale->floors, growth->least_bytes) &&
            scale->floors[RISES] > growth->found.to_bytes + growth->found.to_bytes / 4) {
            growth->found = (struct rise){scale->floors[0], scale->floors[RISES], RISES * window_ns};
            is_found = true;
        }
        window_ns *= 4;
    }
    return is_found;
}

void growth_restart(struct growth *growth) {
    memset(growth->scales, 0, sizeof growth->scales);
}
