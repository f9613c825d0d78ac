/* Memory behind a handle is a block from its creation until it is neither retained nor mapped, and the handle
 * stands for its address. */

#include "record/memory/heaps.h"

#define MAX_REMEMBERED 500000 /* different handles and mapped addresses */

struct handle {
    struct memory_event_row block;
    int64_t holds; /* references and mappings; 0 if it has ended, or is older than the recording */
};

struct mapping {
    uint64_t handle;
    int64_t bytes; /* 0 once it is unmapped */
};

static void release(struct driver_rows *rows, uint64_t key, struct memory_event_row row) {
    struct handle *handle = TALLY_FIND(&rows->handles, struct handle, key);
    if (!handle || !handle->holds || --handle->holds)
        return;
    struct memory_event_row block = handle->block;
    block.time_ns = row.time_ns;
    block.tid = row.tid;
    block.stack_id = row.stack_id;
    memory_store(rows->target, block, MEMORY_FREE);
}

static void retain(struct driver_rows *rows, uint64_t key) {
    struct handle *handle = TALLY_FIND(&rows->handles, struct handle, key);
    if (handle && handle->holds)
        handle->holds++;
}

/* What was mapped before the recording is taken to end with its mapping. */
static void unmap(struct driver_rows *rows, struct memory_event_row row) {
    while (row.bytes > 0) {
        struct mapping *mapping = TALLY_FIND(&rows->mappings, struct mapping, row.address);
        if (!mapping || !mapping->bytes) {
            memory_store(rows->target, row, MEMORY_FREE);
            return;
        }
        release(rows, mapping->handle, row);
        row.address += mapping->bytes;
        row.bytes -= mapping->bytes;
        mapping->bytes = 0;
    }
}

bool driver_rows_have_room(const struct driver_rows *rows) {
    return rows->handles.rows.count + rows->mappings.rows.count < MAX_REMEMBERED;
}

void driver_rows_add(struct driver_rows *rows, const struct memory_record *record,
                     struct memory_event_row row) {
    row.space = record->flags & MEMORY_FLAG_PINNED ? MEMORY_PINNED : MEMORY_DRIVER;
    switch (record->kind) {
    case MEMORY_RECORD_ALLOC:
    case MEMORY_RECORD_FREE:
        row.requested_bytes = row.bytes;
        row.bytes = (int64_t)(record->event.footprint_bytes % MAX_MEMORY_BYTES) ?: row.bytes;
        memory_store(rows->target, row, record->kind == MEMORY_RECORD_ALLOC ? MEMORY_ALLOC : MEMORY_FREE);
        break;
    case MEMORY_RECORD_REFUSED:
        memory_store(rows->target, row, MEMORY_OOM);
        break;
    case MEMORY_RECORD_CREATE:
        *TALLY_ROW(&rows->handles, struct handle, row.address) = (struct handle){row, 1};
        memory_store(rows->target, row, MEMORY_ALLOC);
        break;
    case MEMORY_RECORD_MAP:
        *TALLY_ROW(&rows->mappings, struct mapping, row.address) =
            (struct mapping){record->event.handle, row.bytes};
        retain(rows, record->event.handle);
        break;
    case MEMORY_RECORD_RETAIN:
        retain(rows, row.address);
        break;
    case MEMORY_RECORD_RELEASE:
        release(rows, row.address, row);
        break;
    default:
        unmap(rows, row);
    }
}

void driver_rows_close(struct driver_rows *rows) {
    tally_free(&rows->handles);
    tally_free(&rows->mappings);
}
