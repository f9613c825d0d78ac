#include "record/probe_rows.h"

#include "base/cleanup.h"
#include "base/clock.h"

/* Small enough not to delay a Python sample. */
#define BATCH 2048
#define MAX_NAME_LENGTH 65536
#define MAX_NAMES (1 << 17)

const struct probe_reader *const probe_readers[READER_COUNT] = {&torch_reader, &nvtx_reader, &pycalls_reader,
                                                                &memory_reader, &steps_reader};
static const enum probe_source reader_sources[READER_COUNT] = {
    PROBE_SOURCE_TORCH, PROBE_SOURCE_NVTX, PROBE_SOURCE_PYCALLS, PROBE_SOURCE_MEMORY, PROBE_SOURCE_STEPS};

static const enum gpu_event_kind gpu_kinds[GPU_RECORD_KIND_COUNT] = {
    [GPU_RECORD_KERNEL] = GPU_EVENT_KERNEL,
    [GPU_RECORD_MEMCPY] = GPU_EVENT_MEMCPY,
    [GPU_RECORD_MEMSET] = GPU_EVENT_MEMSET,
};

static const enum api_call_kind call_kinds[CALL_KIND_COUNT] = {
    [CALL_LAUNCH] = API_CALL_LAUNCH, [CALL_GRAPH_LAUNCH] = API_CALL_GRAPH_LAUNCH,
    [CALL_MEMCPY] = API_CALL_MEMCPY, [CALL_MEMSET] = API_CALL_MEMSET,
    [CALL_SYNC] = API_CALL_SYNC,     [CALL_MALLOC] = API_CALL_MALLOC,
    [CALL_FREE] = API_CALL_FREE,     [CALL_OTHER] = API_CALL_OTHER,
};

char *probe_rows_text(const struct probe_rows *rows, uint32_t offset) {
    if (offset >= SESSION_NAMES_SIZE)
        return must_strdup("");
    size_t room = SESSION_NAMES_SIZE - offset;
    size_t length = strnlen(rows->session->names + offset, room < MAX_NAME_LENGTH ? room : MAX_NAME_LENGTH);
    return memcpy(must_calloc(length + 1, 1), rows->session->names + offset, length);
}

uint32_t probe_rows_name(struct probe_rows *rows, uint32_t offset) {
    uint32_t id = intern_find(&rows->name_offsets, &offset, sizeof offset);
    if (id)
        return rows->names.items[id - 1];
    if (!offset || offset >= SESSION_NAMES_SIZE || rows->names.count == MAX_NAMES)
        return spool_intern(rows->target->stream, "(unnamed)");
    AUTO_FREE char *text = probe_rows_text(rows, offset);
    intern_add(&rows->name_offsets, &offset, sizeof offset, NULL);
    return *LIST_APPEND(&rows->names) = spool_intern(rows->target->stream, text);
}

/* A thread that ended before we could look keeps the job's own number for it. */
pid_t probe_rows_tid(struct probe_rows *rows, pid_t inner_tid) {
    bool is_new;
    uint32_t id = intern_add(&rows->inner_tids, &inner_tid, sizeof inner_tid, &is_new);
    if (!is_new)
        return rows->tids.items[id - 1];
    const struct thread_ids *thread = thread_map_find(&rows->threads, &rows->target->process, inner_tid);
    if (thread)
        target_name_thread(rows->target, thread->tid, thread->name);
    return *LIST_APPEND(&rows->tids) = thread ? thread->tid : inner_tid;
}

/* A tracer that is started anew may count from 1 again. */
static uint64_t correlation_id_of(const struct probe_rows *rows, uint32_t id) {
    return id ? (uint64_t)rows->burst << 32 | id : 0;
}

static void store_gpu_record(struct probe_rows *rows, const struct gpu_record *record) {
    if (!probe_times_are_valid(record->start_ns, record->end_ns) || record->kind >= GPU_RECORD_KIND_COUNT) {
        rows->rejected[PROBE_SOURCE_KERNELS]++;
        return;
    }
    struct gpu_event_row row = {
        .start_ns = record->start_ns - rows->clock_offset_ns,
        .end_ns = record->end_ns - rows->clock_offset_ns,
        .correlation_id = correlation_id_of(rows, record->correlation_id),
        .bytes = record->bytes,
        .graph_node_id = record->graph_node_id,
        .graph_id = record->graph_id,
        .name = probe_rows_name(rows, record->name),
        .device = record->device,
        .stream = record->stream,
        .static_shared_bytes = record->static_shared_bytes,
        .dynamic_shared_bytes = record->dynamic_shared_bytes,
        .registers = record->registers,
        .kind = gpu_kinds[record->kind],
    };
    memcpy(row.grid, record->grid, sizeof row.grid);
    memcpy(row.block, record->block, sizeof row.block);
    spool_add_gpu_event(rows->target->stream, &row);
}

static void store_call_record(struct probe_rows *rows, struct call_record *record) {
    if (record->is_in_ticks)
        tick_clock_convert_span(&rows->clock, &record->start_ns, &record->end_ns, rows->clock_offset_ns);
    if (!probe_times_are_valid(record->start_ns, record->end_ns) || record->kind >= CALL_KIND_COUNT) {
        rows->rejected[PROBE_SOURCE_CALLS]++;
        return;
    }
    spool_add_api_call(rows->target->stream,
                       &(struct api_call_row){
                           .start_ns = record->start_ns - rows->clock_offset_ns,
                           .end_ns = record->end_ns - rows->clock_offset_ns,
                           .correlation_id = correlation_id_of(rows, record->correlation_id),
                           .bytes = record->bytes,
                           .address = record->address,
                           .name = probe_rows_name(rows, record->name),
                           .tid = probe_rows_tid(rows, record->inner_tid),
                           .result = record->result,
                           .kind = call_kinds[record->kind],
                       });
}

void probe_rows_open(struct probe_rows *rows) {
    const uint32_t *wanted = rows->session->orders.wanted;
    rows->session->counts_ticks =
        (wanted[PROBE_SOURCE_TORCH] || wanted[PROBE_SOURCE_CALLS]) && tick_clock_start(&rows->clock);
    for (int i = 0; i < READER_COUNT; i++)
        rows->readers[i] = probe_readers[i]->open(rows);
}

/* On our clock; 0 while it runs. */
static int64_t source_end_ns(const struct probe_rows *rows, int reader) {
    int64_t end_ns = rows->session->sources[reader_sources[reader]].end_ns;
    return end_ns > 0 && end_ns <= clock_now_ns() + rows->clock_offset_ns ? end_ns - rows->clock_offset_ns
                                                                          : 0;
}

static bool drain_reader(struct probe_rows *rows, int reader) {
    const struct probe_reader *kind = probe_readers[reader];
    bool rests = kind->end_burst && rows->session->orders.rests[reader_sources[reader]];
    int64_t end_ns = rests ? source_end_ns(rows, reader) : 0;
    bool more = kind->drain(rows->readers[reader]);
    if (!more && end_ns && end_ns == source_end_ns(rows, reader))
        kind->end_burst(rows->readers[reader], end_ns);
    return more;
}

bool probe_rows_drain(struct probe_rows *rows) {
    struct gpu_record gpu;
    struct call_record call;
    int gpu_count = 0, call_count = 0;
    tick_clock_add_anchor(&rows->clock);
    for (; gpu_count < BATCH && ring_read(RING_OF(rows->session->gpu_ring), &rows->gpu_position, &gpu);
         gpu_count++)
        store_gpu_record(rows, &gpu);
    for (; call_count < BATCH && ring_read(RING_OF(rows->session->call_ring), &rows->call_position, &call);
         call_count++)
        store_call_record(rows, &call);
    rows->target->events[SOURCE_ID_KERNELS] += gpu_count;
    rows->target->events[SOURCE_ID_CUDA] += call_count;
    bool more = gpu_count == BATCH || call_count == BATCH;
    for (int i = 0; i < READER_COUNT; i++)
        if (rows->session->orders.wanted[reader_sources[i]])
            more |= drain_reader(rows, i);
    return more;
}

void probe_rows_close(struct probe_rows *rows) {
    for (int i = 0; i < READER_COUNT; i++)
        probe_readers[i]->close(rows->readers[i], source_end_ns(rows, i) ?: clock_now_ns());
    intern_free(&rows->name_offsets);
    intern_free(&rows->inner_tids);
    free(rows->names.items);
    free(rows->tids.items);
    free(rows->threads.items);
}
