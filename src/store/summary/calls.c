#include "store/summary/calls.h"

#include "store/summary_rows.h"

#include <stdlib.h>
#include <sys/param.h>

#define SLOT_BITS 18
#define SLOTS (1U << SLOT_BITS)

/* The slot that holds the id, or the free one where it belongs. */
static struct launch *find_slot(struct launch *table, uint64_t correlation_id) {
    size_t at = correlation_id * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SLOT_BITS);
    while (table[at].correlation_id && table[at].correlation_id != correlation_id)
        at = (at + 1) % SLOTS;
    return &table[at];
}

static void remember(struct calls *calls, const struct launch *launch) {
    if (!calls->newer || calls->newer_count == SLOTS / 2) {
        free(calls->older);
        calls->older = calls->newer;
        calls->newer = must_calloc(SLOTS, sizeof *calls->newer);
        calls->newer_count = 0;
    }
    /* A driver call shares the id of the runtime call around it, which came first and is the one to name. */
    struct launch *slot = find_slot(calls->newer, launch->correlation_id);
    if (!slot->correlation_id) {
        *slot = *launch;
        calls->newer_count++;
    }
}

void calls_add(struct calls *calls, const struct api_call_row *call) {
    if (!row_times_are_valid(call->start_ns, call->end_ns))
        return;
    uint32_t key[] = {call->name, call->kind, call->tid};
    struct api_summary_row *row = TALLY_ROW(&calls->rows, struct api_summary_row, key);
    row->name = call->name;
    row->kind = call->kind;
    row->tid = call->tid;
    row->count++;
    row->failed += call->result != 0;
    row->total_ns += call->end_ns - call->start_ns;
    row->max_ns = MAX(row->max_ns, call->end_ns - call->start_ns);
    row->bytes += (int64_t)call->bytes;
    if (call->correlation_id && call->kind != API_CALL_SYNC)
        remember(calls, &(struct launch){call->correlation_id, call->start_ns, call->end_ns, call->tid,
                                         row - (struct api_summary_row *)calls->rows.rows.items});
}

const struct launch *calls_link(struct calls *calls, const struct gpu_event_row *event) {
    if (!calls->newer || !event->correlation_id)
        return NULL;
    const struct launch *launch = find_slot(calls->newer, event->correlation_id);
    if (!launch->correlation_id && calls->older)
        launch = find_slot(calls->older, event->correlation_id);
    if (!launch->correlation_id)
        return NULL;
    struct api_summary_row *row = (struct api_summary_row *)calls->rows.rows.items + launch->summary_index;
    row->gpu_events++;
    row->gpu_ns += event->end_ns - event->start_ns;
    return launch;
}

struct row_list calls_finish(struct calls *calls) {
    free(calls->newer);
    free(calls->older);
    return tally_take_rows(&calls->rows);
}
