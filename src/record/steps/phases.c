#include "record/steps/phases.h"

#include "base/clock.h"

#include <string.h>

/* A job that never ends a step must not fill the recorder's memory. */
#define MAX_PHASES (1 << 16)
/* What runs between two modules of a forward pass, or two tokens, for no longer than this is part of it. */
#define JOINED_GAP_NS MILLISECOND_NS

static struct phase *last_done(struct phases *phases) {
    return phases->done.count ? &phases->done.items[phases->done.count - 1] : NULL;
}

static void append(struct phases *phases, struct phase phase) {
    struct phase *last = last_done(phases);
    if (last && last->kind == phase.kind && (phase.kind == PHASE_FORWARD || phase.kind == PHASE_DECODE) &&
        phase.start_ns - last->end_ns <= JOINED_GAP_NS) {
        last->end_ns = phase.end_ns;
        last->calls += phase.calls;
        return;
    }
    if (last && phases->done.count == MAX_PHASES) {
        phases->lost_until_ns = phases->done.items[MAX_PHASES / 2 - 1].end_ns;
        phases_drop(phases, MAX_PHASES / 2);
    }
    *LIST_APPEND(&phases->done) = phase;
}

void phases_enter(struct phases *phases, enum step_phase kind, uint64_t subject, int64_t time_ns) {
    if (phases->depth == COUNT_OF(phases->open))
        return;
    if (phases->depth) {
        phases->open[phases->depth - 1].end_ns = time_ns;
        append(phases, phases->open[phases->depth - 1]);
    }
    /* The loss is computed between the last module and the backward pass. */
    struct phase *last = last_done(phases);
    if (kind == PHASE_BACKWARD && last && last->kind == PHASE_FORWARD)
        last->end_ns = time_ns;
    phases->open[phases->depth++] = (struct phase){.start_ns = time_ns, .subject = subject, .kind = kind};
}

bool phases_leave(struct phases *phases, enum step_phase kind, bool returned, int64_t time_ns) {
    if (!phases->depth || phases->open[phases->depth - 1].kind != kind) {
        phases->depth = 0;
        return false;
    }
    struct phase phase = phases->open[--phases->depth];
    phase.end_ns = time_ns;
    phase.calls = returned;
    append(phases, phase);
    if (phases->depth)
        phases->open[phases->depth - 1].start_ns = time_ns;
    return true;
}

void phases_add(struct phases *phases, struct phase phase) {
    phases->done.count = phases_count_until(phases, phase.start_ns);
    struct phase *outer = phases->depth ? &phases->open[phases->depth - 1] : NULL;
    if (outer && outer->start_ns < phase.start_ns) {
        outer->end_ns = phase.start_ns;
        append(phases, *outer);
    }
    append(phases, phase);
    if (outer)
        outer->start_ns = phase.end_ns;
}

size_t phases_count_until(const struct phases *phases, int64_t time_ns) {
    size_t count = phases->done.count;
    while (count && phases->done.items[count - 1].end_ns > time_ns)
        count--;
    return count;
}

void phases_drop(struct phases *phases, size_t count) {
    if (!count)
        return;
    phases->done.count -= count;
    memmove(phases->done.items, phases->done.items + count, phases->done.count * sizeof(struct phase));
}
