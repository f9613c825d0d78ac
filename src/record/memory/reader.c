/* The source `memory`: checks the probe's records, and hands each to its heap. */

#include "base/cleanup.h"
#include "record/memory/heaps.h"
#include "record/memory/stacks.h"

#define BATCH 4096
#define MAX_SETTINGS 64
/* Past the store's limit the whole profile would be refused, and a record may make several rows. */
#define MAX_TOTAL_BYTES (MAX_MEMORY_TOTAL_BYTES / 4)

struct memory_state {
    struct probe_rows *rows;
    uint64_t position;
    int settings;
    int64_t total_bytes;
    struct memory_stacks stacks;
    struct allocator_rows allocator;
    struct driver_rows driver;
};

static void *open_reader(struct probe_rows *rows) {
    struct memory_state *state = must_calloc(1, sizeof *state);
    state->rows = state->stacks.rows = rows;
    state->stacks.code.process = &rows->target->process;
    state->allocator.target = state->driver.target = rows->target;
    return state;
}

static void store_setting(struct memory_state *state, const struct memory_record *record) {
    struct spool_stream *stream = state->rows->target->stream;
    AUTO_FREE char *name = probe_rows_text(state->rows, record->setting.name);
    AUTO_FREE char *value = probe_rows_text(state->rows, record->setting.value);
    if (state->settings++ < MAX_SETTINGS)
        spool_add_row(stream, TABLE_MEMORY_SETTINGS,
                      &(struct memory_setting_row){spool_intern_plain(stream, name),
                                                   spool_intern_plain(stream, value)});
}

static bool store_event(struct memory_state *state, const struct memory_record *record) {
    const struct memory_event *event = &record->event;
    bool is_listed = record->kind >= MEMORY_RECORD_HAS_BLOCK && record->kind <= MEMORY_RECORD_LISTED;
    bool has_failed = record->kind == MEMORY_RECORD_BLOCK_OOM || record->kind == MEMORY_RECORD_REFUSED;
    /* A request of any size may be made, but none so large is served. */
    if (record->kind >= MEMORY_RECORD_KIND_COUNT || record->device >= MEMORY_MOST_DEVICES ||
        (event->bytes > MAX_MEMORY_BYTES && !has_failed) ||
        !(is_listed || probe_times_are_valid(event->time_ns, event->time_ns)))
        return false;
    bool is_drivers = record->kind > MEMORY_RECORD_LISTED;
    int64_t bytes =
        has_failed ? 0 : (int64_t)(event->bytes + is_drivers * (event->footprint_bytes % MAX_MEMORY_BYTES));
    if (state->total_bytes + bytes > MAX_TOTAL_BYTES)
        return false;
    state->total_bytes += bytes;
    struct memory_event_row row = {
        .time_ns = is_listed ? 0 : event->time_ns - state->rows->clock_offset_ns,
        .address = has_failed ? 0 : event->address,
        .bytes = (int64_t)(event->bytes & INT64_MAX),
        .device_free_bytes = has_failed ? (int64_t)(event->address % MAX_MEMORY_BYTES) - 1 : 0,
        .stream = event->stream,
        .device = record->device,
        .tid = record->inner_tid ? probe_rows_tid(state->rows, record->inner_tid) : 0,
        .stack_id = memory_stacks_find(&state->stacks, event->stack),
    };
    if (record->kind <= MEMORY_RECORD_LISTED || record->flags & MEMORY_FLAG_FOR_ALLOCATOR)
        allocator_rows_add(&state->allocator, record, row);
    else if (driver_rows_have_room(&state->driver))
        driver_rows_add(&state->driver, record, row);
    else
        return false;
    return true;
}

static bool drain(void *context) {
    struct memory_state *state = context;
    struct memory_record record;
    int count = 0;
    for (; count < BATCH && ring_read(RING_OF(state->rows->session->memory.ring), &state->position, &record);
         count++) {
        if (record.kind <= MEMORY_RECORD_NATIVE_FRAME)
            memory_stacks_add(&state->stacks, &record);
        else if (record.kind == MEMORY_RECORD_SETTING)
            store_setting(state, &record);
        else if (!store_event(state, &record))
            state->rows->rejected[PROBE_SOURCE_MEMORY]++;
    }
    return count == BATCH;
}

static void close_reader(void *context, int64_t end_ns) {
    (void)end_ns;
    struct memory_state *state = context;
    allocator_rows_close(&state->allocator);
    driver_rows_close(&state->driver);
    memory_stacks_close(&state->stacks);
    free(state);
}

static void check(const struct process *process, check_list *checks) {
    (void)process;
    check_add(
        checks, "memory", true,
        must_strdup("for PyTorch's caching allocator and the GPU's driver, once the job has loaded them"));
}

const struct probe_reader memory_reader = {open_reader, drain, close_reader, check, NULL};
