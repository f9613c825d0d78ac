#pragma once

/* One thread's time, as phases that follow one another without overlap. */

#include "base/memory.h"
#include "store/summary/steps/rows.h"

#include <stddef.h>

struct phase {
    int64_t start_ns, end_ns;
    uint64_t subject;
    enum step_phase kind;
    uint32_t calls; /* those that returned at its end or within it */
};

struct phases {
    LIST(struct phase) done;
    /* The calls under way, outermost first. An inner one interrupts the outer, as an optimizer's closure
     * does.
     */
    struct phase open[PHASE_COUNT];
    size_t depth;
    int64_t lost_until_ns; /* earlier phases did not fit */
};

void phases_enter(struct phases *phases, enum step_phase kind, uint64_t subject, int64_t time_ns);
/* False if no such call was under way. */
bool phases_leave(struct phases *phases, enum step_phase kind, bool returned, int64_t time_ns);
/* For a stretch that is known only afterwards. It replaces those within it. */
void phases_add(struct phases *phases, struct phase phase);
/* How many have ended by then. */
size_t phases_count_until(const struct phases *phases, int64_t time_ns);
void phases_drop(struct phases *phases, size_t count);
