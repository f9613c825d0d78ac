/* The listing is stored as of the moment when recording began. Whatever changed between then and its end is
 * left out of it, since the events tell all about that. */

#include "base/cleanup.h"
#include "record/memory/heaps.h"

#include <inttypes.h>

/* A listing ends long before these; without one, they keep memory flat. */
#define MAX_EARLY_BLOCKS 200000
#define MAX_EARLY_SEGMENTS 8192

static void add_block_event(struct allocator_rows *rows, const struct memory_record *record,
                            struct memory_event_row row) {
    rows->devices[row.device].has_given_up = false;
    row.allocated_bytes = (int64_t)(record->event.allocated_bytes % MAX_MEMORY_BYTES);
    row.reserved_bytes = (int64_t)(record->event.reserved_bytes % MAX_MEMORY_BYTES);
    if (record->kind == MEMORY_RECORD_BLOCK_OOM) {
        memory_store(rows->target, row, MEMORY_OOM);
        return;
    }
    if (!rows->is_listed && rows->early_blocks.keys.count < MAX_EARLY_BLOCKS)
        intern_add(&rows->early_blocks, &row.address, sizeof row.address, NULL);
    memory_store(rows->target, row, record->kind == MEMORY_RECORD_BLOCK_ALLOC ? MEMORY_ALLOC : MEMORY_FREE);
}

/* Without a listing they are never stored: a few segments would pass for all. */
static void store_segment_event(struct allocator_rows *rows, struct memory_event_row row,
                                enum memory_action action) {
    row.action = action;
    if (rows->is_listed)
        memory_store(rows->target, row, action);
    else if (rows->early_segments.count < MAX_EARLY_SEGMENTS)
        *LIST_APPEND(&rows->early_segments) = row;
}

/* A retry is a request that is refused, or gives segments back, and then takes one. */
static void add_driver_call(struct allocator_rows *rows, const struct memory_record *record,
                            struct memory_event_row row) {
    __typeof__(*rows->devices) *device = &rows->devices[row.device];
    enum memory_record_kind kind = record->kind;
    if (kind == MEMORY_RECORD_ALLOC || kind == MEMORY_RECORD_MAP) {
        struct memory_event_row retry = row;
        retry.address = 0;
        retry.device_free_bytes = UNKNOWN_NUMBER;
        if (device->has_given_up && device->given_up_for == record->event.caller_stack)
            memory_store(rows->target, retry, MEMORY_RETRY);
        device->has_given_up = false;
        store_segment_event(rows, row, kind == MEMORY_RECORD_MAP ? MEMORY_SEGMENT_MAP : MEMORY_SEGMENT_ALLOC);
    } else if (kind == MEMORY_RECORD_FREE || kind == MEMORY_RECORD_UNMAP || kind == MEMORY_RECORD_REFUSED) {
        device->has_given_up = true;
        device->given_up_for = record->event.caller_stack;
        if (kind != MEMORY_RECORD_REFUSED)
            store_segment_event(rows, row,
                                kind == MEMORY_RECORD_UNMAP ? MEMORY_SEGMENT_UNMAP : MEMORY_SEGMENT_FREE);
    }
}

static int compare_addresses(const void *left, const void *right) {
    const struct memory_event_row *a = left, *b = right;
    return (a->address > b->address) - (a->address < b->address);
}

/* Only the parts of it that are older than the recording. */
static void list_segment(struct allocator_rows *rows, struct memory_event_row row,
                         enum memory_action action) {
    uint64_t end = row.address + row.bytes;
    rows_sort(rows->early_segments.items, rows->early_segments.count, sizeof row, compare_addresses);
    LIST_EACH (early, &rows->early_segments) {
        uint64_t early_end = early->address + early->bytes;
        if (early->address >= end || early_end <= row.address)
            continue;
        row.bytes = (int64_t)(early->address - row.address);
        if (early->address > row.address)
            memory_store(rows->target, row, action);
        row.address = early_end;
    }
    row.bytes = (int64_t)(end - row.address);
    if (end > row.address)
        memory_store(rows->target, row, action);
}

static void add_listed(struct allocator_rows *rows, const struct memory_record *record,
                       struct memory_event_row row) {
    row.time_ns = rows->begin_ns;
    if (record->kind == MEMORY_RECORD_HAS_BLOCK) {
        if (!intern_find(&rows->early_blocks, &row.address, sizeof row.address))
            memory_store(rows->target, row, MEMORY_HAS_BLOCK);
        return;
    }
    const uint64_t *ids = record->event.pool;
    AUTO_FREE char *pool =
        ids[0] || ids[1] ? must_format(MEMORY_POOL_FORMAT, (int64_t)ids[0], (int64_t)ids[1]) : NULL;
    row.pool = pool ? spool_intern_plain(rows->target->stream, pool) : 0;
    row.size_class = record->flags & MEMORY_FLAG_SMALL ? MEMORY_CLASS_SMALL : MEMORY_CLASS_LARGE;
    list_segment(rows, row,
                 record->kind == MEMORY_RECORD_HAS_MAPPING ? MEMORY_HAS_MAPPING : MEMORY_HAS_SEGMENT);
}

/* So much changed during the listing that it cannot be told what is older. */
static bool is_overtaken(const struct allocator_rows *rows) {
    return rows->early_segments.count == MAX_EARLY_SEGMENTS ||
           rows->early_blocks.keys.count == MAX_EARLY_BLOCKS;
}

void allocator_rows_add(struct allocator_rows *rows, const struct memory_record *record,
                        struct memory_event_row row) {
    if (record->kind == MEMORY_RECORD_BEGIN) {
        rows->begin_ns = row.time_ns;
    } else if (record->kind == MEMORY_RECORD_LISTED) {
        if (is_overtaken(rows))
            return;
        rows->is_listed = rows->begin_ns;
        LIST_EACH (early, &rows->early_segments)
            memory_store(rows->target, *early, early->action);
        rows->early_segments.count = 0;
    } else {
        rows->devices[row.device].is_used = true;
        if (record->kind <= MEMORY_RECORD_BLOCK_OOM)
            add_block_event(rows, record, row);
        else if (record->kind > MEMORY_RECORD_LISTED)
            add_driver_call(rows, record, row);
        else if (rows->begin_ns && !is_overtaken(rows))
            add_listed(rows, record, row);
    }
}

/* Only now is it known which devices are used. */
void allocator_rows_close(struct allocator_rows *rows) {
    for (uint32_t device = 0; rows->is_listed && device < MEMORY_MOST_DEVICES; device++)
        if (rows->devices[device].is_used)
            memory_store(rows->target, (struct memory_event_row){.time_ns = rows->begin_ns, .device = device},
                         MEMORY_HAS_NO_MORE);
    intern_free(&rows->early_blocks);
    free(rows->early_segments.items);
}
