#include "record/memory/cut.h"

#include "store/memory/replay.h"

#include <stdlib.h>

struct cut {
    struct stretch window;
    struct tally replays;
    LIST(struct memory_event_row) ends; /* of listings, which are stored last */
};

static bool keep_event(void *context, void *row) {
    struct cut *cut = context;
    const struct memory_event_row *event = row;
    if (event->time_ns >= cut->window.start_ns)
        return event->time_ns < cut->window.end_ns;
    if (event->action == MEMORY_HAS_NO_MORE) {
        *LIST_APPEND(&cut->ends) = *event;
        return false;
    }
    uint32_t key[] = {event->device, event->space};
    struct replay *replay = TALLY_ROW(&cut->replays, struct replay, key);
    replay->heap.device = event->device;
    replay->heap.space = event->space;
    /* The window's own events give the totals again. */
    struct memory_event_row earlier = *event;
    earlier.reserved_bytes = 0;
    replay_add(replay, &earlier);
    return false;
}

static void list_heap(struct spool_stream *stream, const struct memory_heap *heap, int64_t time_ns) {
    const struct memory_event_row shared = {.time_ns = time_ns, .space = heap->space, .device = heap->device};
    LIST_EACH (segment, &heap->segments) {
        struct memory_event_row row = shared;
        row.action = segment->is_expandable ? MEMORY_HAS_MAPPING : MEMORY_HAS_SEGMENT;
        row.address = segment->address;
        row.bytes = segment->bytes;
        row.stream = segment->stream;
        row.stack_id = segment->stack_id;
        row.pool = segment->pool;
        row.size_class = segment->size_class;
        if (segment->freed == MEMORY_NEVER)
            spool_add_row(stream, TABLE_MEMORY_EVENTS, &row);
    }
    LIST_EACH (block, &heap->blocks) {
        struct memory_event_row row = shared;
        row.action = MEMORY_HAS_BLOCK;
        row.address = block->address;
        row.bytes = block->size;
        row.requested_bytes = block->bytes;
        row.stream = block->stream;
        row.stack_id = block->stack_id;
        if (block->freed == MEMORY_NEVER)
            spool_add_row(stream, TABLE_MEMORY_EVENTS, &row);
    }
}

int memory_cut(struct spool_stream *stream, struct stretch window, struct error *err) {
    struct cut cut = {.window = window};
    int status = spool_filter(stream, TABLE_MEMORY_EVENTS, keep_event, &cut, err);
    /* Just before the window, so that it sorts before an event at its very start. */
    int64_t time_ns = window.start_ns - 1;
    for (EACH_ROW(struct replay, replay, &cut.replays.rows)) {
        replay_finish(replay);
        list_heap(stream, &replay->heap, time_ns);
        memory_heap_free(&replay->heap);
    }
    LIST_EACH (end, &cut.ends) {
        end->time_ns = time_ns;
        spool_add_row(stream, TABLE_MEMORY_EVENTS, end);
    }
    tally_free(&cut.replays);
    free(cut.ends.items);
    return status;
}
