#include "import/sink_internal.h"

#include "base/cleanup.h"
#include "base/text.h"

#include <string.h>
#include <sys/param.h>

#define MAX_CARDS 4096

struct sink *sink_open(struct spool_stream *stream) {
    struct sink *sink = must_calloc(1, sizeof *sink);
    sink->stream = stream;
    sink->process = (struct process_info){.pid = UNKNOWN_NUMBER, .rank = UNKNOWN_NUMBER};
    return sink;
}

struct process_info *sink_process(struct sink *sink) {
    return &sink->process;
}

struct device_info *sink_device(struct sink *sink, uint32_t id) {
    LIST_EACH (device, &sink->process.devices)
        if (device->id == id)
            return device;
    /* The search above must stay short, whatever a file claims. */
    if (sink->process.devices.count == MAX_CARDS) {
        struct device_info *last = &sink->process.devices.items[--sink->process.devices.count];
        free(last->name);
        free(last->uuid);
    }
    struct device_info *device = LIST_APPEND(&sink->process.devices);
    *device = (struct device_info){.id = id,
                                   .memory_total_bytes = UNKNOWN_NUMBER,
                                   .memory_used_bytes = UNKNOWN_NUMBER,
                                   .process_memory_bytes = UNKNOWN_NUMBER};
    return device;
}

uint32_t sink_name(struct sink *sink, const char *text, size_t size) {
    return spool_intern_bytes(sink->stream, text, size);
}

uint32_t sink_text(struct sink *sink, const char *text) {
    return spool_intern_plain(sink->stream, text);
}

const char *sink_name_text(const struct sink *sink, uint32_t name) {
    return spool_name_text(sink->stream, name);
}

uint32_t sink_args(struct sink *sink, const char *json, size_t size) {
    return spool_add_args(sink->stream, json, size);
}

/* `id` is the row's own. */
static uint32_t add_once(struct sink *sink, struct intern_table *known, enum table_id table, const void *row,
                         uint32_t *id) {
    bool is_new;
    *id = 0;
    *id = intern_add(known, row, schema[table].row_size, &is_new);
    if (is_new)
        spool_add_row(sink->stream, table, row);
    return *id;
}

uint32_t sink_frame(struct sink *sink, struct python_stack_row frame) {
    return add_once(sink, &sink->frames, TABLE_PYTHON_STACKS, &frame, &frame.id);
}

uint32_t sink_native_frame(struct sink *sink, struct native_stack_row frame) {
    return add_once(sink, &sink->native_frames, TABLE_NATIVE_STACKS, &frame, &frame.id);
}

void sink_memory_setting(struct sink *sink, const char *name, const char *value) {
    struct memory_setting_row row = {sink_text(sink, name), sink_text(sink, value)};
    sink->is_untimed |= strcmp(name, MEMORY_SETTING_UNTIMED) == 0;
    spool_add_row(sink->stream, TABLE_MEMORY_SETTINGS, &row);
}

uint32_t sink_collective(struct sink *sink, struct collective_spec_row spec) {
    return add_once(sink, &sink->collectives, TABLE_COLLECTIVE_SPECS, &spec, &spec.id);
}

/* One without a `lack` is listed only if the file has it. */
static void add_source(struct sink *sink, const char *name, int64_t events, int64_t dropped,
                       const char *lack) {
    bool on = events || dropped;
    if (!on && !lack)
        return;
    *LIST_APPEND(&sink->process.sources) = (struct source_info){
        .name = must_strdup(name),
        .state = on ? SOURCE_ON : SOURCE_UNAVAILABLE,
        .reason = on ? NULL : must_strdup(lack),
        .events = events,
        .dropped = dropped,
        .start_ns = on ? sink->first_ns : 0,
        .end_ns = on ? sink->last_ns : 0,
    };
}

static void add_sources(struct sink *sink) {
    const int64_t *kept = sink->kept, *lost = sink->lost;
    add_source(sink, "kernels", kept[TABLE_GPU_EVENTS], lost[TABLE_GPU_EVENTS],
               "the trace has no GPU events");
    add_source(sink, "cuda", kept[TABLE_API_CALLS], lost[TABLE_API_CALLS],
               "the trace has no calls into a GPU's runtime");
    add_source(sink, "torch", sink->spans[SPANS_TORCH], 0, NULL);
    add_source(sink, "pycalls", sink->spans[SPANS_PYCALLS], 0,
               "the trace has no Python calls; torch.profiler records them with with_stack=True");
    add_source(sink, "nvtx", sink->spans[SPANS_NVTX], 0, NULL);
    add_source(sink, "metrics", kept[TABLE_COUNTERS], lost[TABLE_COUNTERS], NULL);
    add_source(sink, "memory", kept[TABLE_MEMORY_EVENTS], lost[TABLE_MEMORY_EVENTS], NULL);
    add_source(sink, "other", sink->spans[SPANS_OTHER] + kept[TABLE_FLOWS],
               lost[TABLE_SPANS] + lost[TABLE_FLOWS], NULL);
}

/* A trace lists every card of its host. */
static void drop_idle_cards(struct sink *sink) {
    size_t kept = 0;
    LIST_EACH (device, &sink->process.devices) {
        if (intern_find(&sink->busy_devices, &device->id, sizeof device->id)) {
            sink->process.devices.items[kept++] = *device;
        } else {
            free(device->name);
            free(device->uuid);
        }
    }
    sink->process.devices.count = kept;
}

void sink_close(struct sink *sink, struct import *import, struct process_info *process_ret) {
    sink_rows_finish(sink, import);
    if (sink->is_untimed)
        sink->first_ns = sink->last_ns = 0;
    sink_threads_finish(sink);
    add_sources(sink);
    drop_idle_cards(sink);
    sink->process.start_ns = sink->first_ns;
    sink->process.end_ns = sink->last_ns;
    *process_ret = sink->process;
    intern_free(&sink->frames);
    intern_free(&sink->native_frames);
    intern_free(&sink->collectives);
    intern_free(&sink->busy_devices);
    free(sink);
}
