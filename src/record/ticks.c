#include "record/ticks.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"

#include <fcntl.h>
#include <string.h>

#define CLOCK_SOURCES "/sys/devices/system/clocksource/clocksource0/"
/* The best of so many readings is one that nothing interrupted. */
#define READINGS 4

static struct tick_anchor *anchor_at(struct tick_clock *clock, size_t index) {
    return &clock->anchors[index % TICK_ANCHORS];
}

static size_t oldest_index(const struct tick_clock *clock) {
    return clock->count > TICK_ANCHORS ? clock->count - TICK_ANCHORS : 0;
}

static int64_t read_ticks_in_order(void) {
    __builtin_ia32_lfence();
    return clock_ticks();
}

static struct tick_anchor read_both(void) {
    struct tick_anchor best = {0};
    for (int64_t reading = 0, least = INT64_MAX; reading < READINGS; reading++) {
        int64_t before = read_ticks_in_order(), ns = clock_now_ns(), width = read_ticks_in_order() - before;
        if (width < least) {
            least = width;
            best = (struct tick_anchor){.ticks = before + width / 2, .ns = ns};
        }
    }
    return best;
}

/* KVM's clock comes from the counter too. The kernel takes one that it has seen disagree off the list. */
bool tick_clock_start(struct tick_clock *clock) {
    AUTO_FREE char *current = file_read(AT_FDCWD, CLOCK_SOURCES "current_clocksource", 256, NULL);
    AUTO_FREE char *available = file_read(AT_FDCWD, CLOCK_SOURCES "available_clocksource", 256, NULL);
    if (!current || !available ||
        (strcmp(current, "tsc\n") != 0 &&
         (strcmp(current, "kvm-clock\n") != 0 || !strstr(available, "tsc "))))
        return false;
    clock->anchors[0] = read_both();
    clock->count = 1;
    return true;
}

void tick_clock_add_anchor(struct tick_clock *clock) {
    if (!clock->count)
        return;
    struct tick_anchor last = *anchor_at(clock, clock->count - 1), next = read_both();
    /* A counter that went back, as after a suspend, starts the list again. */
    if (next.ticks <= last.ticks)
        clock->count = clock->last_used = 0;
    else
        next.ns_per_tick = (double)(next.ns - last.ns) / (double)(next.ticks - last.ticks);
    *anchor_at(clock, clock->count++) = next;
}

int64_t tick_clock_convert(struct tick_clock *clock, int64_t ticks, int64_t offset_ns) {
    if (clock->count && ticks > anchor_at(clock, clock->count - 1)->ticks)
        tick_clock_add_anchor(clock);
    size_t oldest = oldest_index(clock);
    if (!clock->count || ticks <= anchor_at(clock, oldest)->ticks ||
        ticks > anchor_at(clock, clock->count - 1)->ticks)
        return 0;
    size_t after = clock->last_used > oldest ? clock->last_used : oldest + 1;
    while (anchor_at(clock, after)->ticks < ticks)
        after++;
    while (anchor_at(clock, after - 1)->ticks >= ticks)
        after--;
    clock->last_used = after;
    const struct tick_anchor *anchor = anchor_at(clock, after);
    return anchor->ns - (int64_t)((double)(anchor->ticks - ticks) * anchor->ns_per_tick) + offset_ns;
}

void tick_clock_convert_span(struct tick_clock *clock, int64_t *start, int64_t *end, int64_t offset_ns) {
    double ticks = (double)*end - (double)*start;
    *start = tick_clock_convert(clock, *start, offset_ns);
    *end = tick_clock_convert(clock, *end, offset_ns);
    if (*start || !*end)
        return;
    const struct tick_anchor *oldest = anchor_at(clock, oldest_index(clock)),
                             *newest = anchor_at(clock, clock->count - 1);
    double length_ns = ticks * (double)(newest->ns - oldest->ns) / (double)(newest->ticks - oldest->ticks);
    *start = length_ns >= 0 && length_ns < (double)*end ? *end - (int64_t)length_ns : 0;
}
