#include "store/summary/calls.h"

#include <stdlib.h>
#include <sys/param.h>

#define SLOT_BITS 18
#define SLOTS (1U << SLOT_BITS)
#define LAUNCHES (SLOTS / 2)
#define NEIGHBOURS 8

/* The slot that holds the id, or the free one where it belongs. Ids that count up share cache lines. */
static struct launch_slot *find_slot(const struct launch_table *table, uint64_t id) {
    size_t at = (id / NEIGHBOURS * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SLOT_BITS)) + id % NEIGHBOURS;
    for (;; at++) {
        struct launch_slot *slot = &table->slots[at % SLOTS];
        if (!slot->place ||
            (slot->id_low == (uint32_t)id && table->launches[slot->place - 1].correlation_id == id))
            return slot;
    }
}

static void renew(struct calls *calls) {
    struct launch_table reused = calls->older;
    calls->older = calls->newer;
    free(reused.slots);
    calls->newer = (struct launch_table){
        .launches = reused.launches ? reused.launches : must_resize(NULL, LAUNCHES, sizeof *reused.launches),
        .slots = must_calloc(SLOTS, sizeof *reused.slots),
    };
}

static struct launch *remember(struct calls *calls, const struct api_call_row *call, size_t summary_index) {
    if (!calls->newer.slots || calls->newer.count == LAUNCHES)
        renew(calls);
    struct launch_table *table = &calls->newer;
    struct launch_slot *slot = find_slot(table, call->correlation_id);
    /* A driver call shares the id of the runtime call around it, which came first and is the one to name. */
    if (slot->place)
        return NULL;
    *slot = (struct launch_slot){++table->count, call->correlation_id};
    table->launches[slot->place - 1] = (struct launch){
        .correlation_id = call->correlation_id,
        .start_ns = call->start_ns,
        .end_ns = call->end_ns,
        .tid = call->tid,
        .summary_index = summary_index,
        .name = call->name,
        .kind = call->kind,
    };
    return &table->launches[slot->place - 1];
}

struct launch *calls_add(struct calls *calls, const struct api_call_row *call) {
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
    if (!call->correlation_id || call->kind == API_CALL_SYNC)
        return NULL;
    return remember(calls, call, row - (struct api_summary_row *)calls->rows.rows.items);
}

static struct launch *find_in(const struct launch_table *table, uint64_t correlation_id) {
    uint32_t place = table->slots ? find_slot(table, correlation_id)->place : 0;
    return place ? &table->launches[place - 1] : NULL;
}

struct launch *calls_find(const struct calls *calls, uint64_t correlation_id) {
    struct launch *launch = find_in(&calls->newer, correlation_id);
    return launch ? launch : find_in(&calls->older, correlation_id);
}

const struct launch *calls_link(struct calls *calls, const struct gpu_event_row *event) {
    const struct launch *launch = calls_find(calls, event->correlation_id);
    if (!launch)
        return NULL;
    struct api_summary_row *row = (struct api_summary_row *)calls->rows.rows.items + launch->summary_index;
    row->gpu_events++;
    row->gpu_ns += event->end_ns - event->start_ns;
    return launch;
}

struct row_list calls_finish(struct calls *calls) {
    free(calls->newer.launches);
    free(calls->newer.slots);
    free(calls->older.launches);
    free(calls->older.slots);
    calls->newer = calls->older = (struct launch_table){0};
    return tally_take_rows(&calls->rows);
}
