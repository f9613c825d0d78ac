#include "store/summary/steps/infer.h"

#include "base/cleanup.h"
#include "store/cursor.h"
#include "store/summary/steps/period.h"
#include "store/summary/steps/timeline.h"

#include <sys/param.h>

/* The period is sought in the first stretch of events, and then in the next ones, past a long start-up. */
#define STRETCH_EVENTS 262144
#define MAX_STRETCHES 3

struct reader {
    struct cursor *cursor;
    const struct kernels *kernels;
    const struct gpu_event_row *event; /* NULL at the end */
    uint32_t token;
};

static void advance(struct reader *reader) {
    while ((reader->event = cursor_next(reader->cursor)))
        if (row_times_are_valid(reader->event->start_ns, reader->event->end_ns) &&
            (reader->token = kernels_find(reader->kernels, reader->event)))
            return;
}

static struct reader open_reader(struct profile *profile, size_t process, const struct kernels *kernels) {
    struct reader reader = {cursor_open(profile, process, TABLE_GPU_EVENTS, CURSOR_BY_TIME), kernels, NULL,
                            0};
    advance(&reader);
    return reader;
}

struct device_items {
    uint32_t id;
    int64_t end_ns;
    LIST(struct item) items;
};

/* Reads the next stretch, and seeks the period on the device that has most of it. */
static bool search_stretch(struct reader *reader, uint32_t *device_ret, struct period *period_ret) {
    AUTO(tally_free) struct tally devices = {0};
    for (uint32_t ordinal = 0; reader->event && ordinal < STRETCH_EVENTS; ordinal++, advance(reader)) {
        const struct gpu_event_row *event = reader->event;
        struct device_items *device = TALLY_ROW(&devices, struct device_items, event->device);
        int64_t gap_ns = device->items.count ? MAX(0, event->start_ns - device->end_ns) : 0;
        *LIST_APPEND(&device->items) = (struct item){event->start_ns, gap_ns,        event->correlation_id,
                                                     reader->token,   event->stream, ordinal};
        device->id = event->device;
        device->end_ns = MAX(device->end_ns, event->end_ns);
    }
    const struct device_items *busiest = devices.rows.items;
    for (EACH_ROW(const struct device_items, device, &devices.rows))
        busiest = device->items.count > busiest->items.count ? device : busiest;
    struct sequence sequence = {busiest->items.items, busiest->items.count, reader->kernels};
    bool found = period_find(&sequence, !reader->event, period_ret);
    *device_ret = busiest->id;
    for (EACH_ROW(const struct device_items, device, &devices.rows))
        free(device->items.items);
    return found;
}

struct cutter {
    struct period period;
    struct timeline timeline;
    struct step_claim claim;
    LIST(size_t) lengths; /* of each step, in the events that the period counts */
    int64_t end_ns;       /* the latest end so far on the period's device, or the trace's start */
    uint64_t hash;
    bool witnessed, full;
    size_t openers, waited; /* since the witness: those events, and all */
};

static bool opens_step(struct cutter *cutter, uint32_t token) {
    const struct period *period = &cutter->period;
    if (!period->opener)
        return !cutter->claim.step || cutter->lengths.items[cutter->claim.step - 1] == period->length;
    cutter->hash = context_next(period->context, cutter->hash, token);
    bool is_witness = cutter->hash == period->witness;
    cutter->openers += token == period->opener;
    cutter->waited++;
    bool opens = cutter->witnessed && (cutter->openers == period->opener_count ||
                                       cutter->waited == period->patience || is_witness);
    cutter->witnessed = is_witness || (cutter->witnessed && !opens);
    if (is_witness)
        cutter->openers = cutter->waited = 0;
    return opens;
}

static bool is_well_into_step(const struct cutter *cutter) {
    return cutter->claim.step && cutter->lengths.items[cutter->claim.step - 1] > cutter->period.length / 2;
}

/* Unless a witness has opened it already. */
static bool is_first_step(const struct cutter *cutter, uint64_t ordinal) {
    const uint32_t *firsts = cutter->period.first_ordinals;
    return (ordinal == firsts[0] || ordinal == firsts[1]) &&
           (!cutter->claim.step || is_well_into_step(cutter));
}

static void close_step(struct cutter *cutter, int64_t end_ns) {
    if (!cutter->claim.step)
        return;
    struct step_summary_row *row =
        (struct step_summary_row *)cutter->timeline.steps.items + cutter->claim.step - 1;
    row->duration_ns = end_ns - row->start_ns;
    cutter->claim = (struct step_claim){0};
}

/* The wait before a step's first work is part of it, as loading its batch is. */
static void begin_step(struct cutter *cutter, const struct gpu_event_row *event) {
    int64_t start_ns = MIN(cutter->end_ns, event->start_ns);
    bool follows_step = is_well_into_step(cutter);
    close_step(cutter, start_ns);
    struct row_list *steps = &cutter->timeline.steps;
    cutter->full = steps->count == MAX_STEPS;
    if (cutter->full)
        return;
    /* An unusually long wait that follows no step is the job's start-up. */
    if (!follows_step && (event->start_ns - start_ns) / 2 > cutter->period.wait_ns)
        start_ns = event->start_ns;
    ((struct step_summary_row *)row_list_append(steps, sizeof(struct step_summary_row)))->start_ns = start_ns;
    *LIST_APPEND(&cutter->lengths) = 0;
    cutter->claim = (struct step_claim){start_ns, INT64_MAX, steps->count};
}

static bool make_two_steps(size_t length, size_t other, size_t usual) {
    return (size_t)labs((long)(length + other) - 2 * (long)usual) <= usual / 20;
}

/* A step that is far too short is some other work, unless its neighbour holds the rest of it. */
static bool is_whole(const size_t *length, bool is_first, size_t usual) {
    return *length >= usual - usual / 4 || make_two_steps(*length, length[1], usual) ||
           (!is_first && make_two_steps(*length, length[-1], usual));
}

/* The trace may end within the last step. */
static void keep_whole_steps(struct row_list *rows, const size_t *lengths, size_t usual) {
    struct step_summary_row *all = rows->items;
    size_t kept = 0, shortest = usual;
    for (size_t i = 0; i < rows->count; i++) {
        if (i + 1 == rows->count ? lengths[i] < shortest - shortest / 100 : !is_whole(&lengths[i], !i, usual))
            continue;
        all[kept++] = all[i];
        shortest = MIN(shortest, MAX(lengths[i], usual - usual / 20));
    }
    rows->count = kept > 1 ? kept : 0;
}

static void cut(struct reader *reader, uint32_t device, const struct period *period, int64_t start_ns,
                struct row_list *rows) {
    struct cutter cutter = {.period = *period,
                            .end_ns = MAX(0, MIN(start_ns, reader->event ? reader->event->start_ns : 0))};
    const struct kernel_summary_row *kinds = reader->kernels->rows.rows.items;
    for (uint64_t ordinal = 0; reader->event; ordinal++, advance(reader)) {
        const struct gpu_event_row *event = reader->event;
        if (event->device == device && (!period->one_stream || event->stream == period->stream)) {
            if (opens_step(&cutter, reader->token) || is_first_step(&cutter, ordinal))
                begin_step(&cutter, event);
            if (cutter.claim.step)
                cutter.lengths.items[cutter.claim.step - 1]++;
        }
        if (event->device == device)
            cutter.end_ns = MAX(cutter.end_ns, event->end_ns);
        timeline_add(&cutter.timeline, event, kinds[reader->token - 1].class, &cutter.claim);
    }
    close_step(&cutter, cutter.end_ns);
    *rows = timeline_finish(&cutter.timeline);
    /* Other work may follow the last step, and be longer than one. */
    if (rows->count && !cutter.witnessed && cutter.lengths.items[rows->count - 1] > period->length)
        rows->count--;
    keep_whole_steps(rows, cutter.lengths.items, period->length);
    if (cutter.full && rows->count)
        ((struct step_summary_row *)rows->items)[rows->count - 1].more_follow = true;
    free(cutter.lengths.items);
}

int steps_infer(struct profile *profile, size_t process, const struct kernels *kernels, struct row_list *rows,
                struct error *err) {
    if (kernels->rows.rows.count < 2)
        return 0;
    struct reader reader = open_reader(profile, process, kernels);
    struct period period;
    uint32_t device = 0;
    bool found = false;
    int stretches = 0;
    for (; !found && reader.event && stretches < MAX_STRETCHES; stretches++)
        found = search_stretch(&reader, &device, &period);
    if (cursor_close(reader.cursor, err) < 0)
        return -1;
    if (!found)
        return 0;
    if (stretches > 1)
        period.first_ordinals[0] = period.first_ordinals[1] = NO_ORDINAL;
    reader = open_reader(profile, process, kernels);
    cut(&reader, device, &period, profile_manifest(profile)->processes.items[process].start_ns, rows);
    return cursor_close(reader.cursor, err);
}
