#include "import/sink_internal.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"

#include <string.h>
#include <sys/param.h>

/* A time of 0 is far from the others if they begin later than their own length and the slack, or than this.
 */
#define FAR_NS (10 * SECOND_NS)
#define FAR_SLACK_NS (10 * MILLISECOND_NS)
/* A longer duration is an end time whose start was lost. */
/* So many held rows of a table are judged by the times known so far, which keeps memory fixed. */
#define MAX_HELD_ROWS 131072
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

void sink_lost_time(struct sink *sink, enum table_id table, uint32_t name) {
    sink->lost[table]++;
    sink->first_lost_name = sink->first_lost_name ? sink->first_lost_name : name;
}

static enum span_source source_of(const struct span_row *span) {
    if (span->kind == SPAN_OPERATOR)
        return SPANS_TORCH;
    if (span->kind == SPAN_PYTHON || span->kind == SPAN_MODULE)
        return SPANS_PYCALLS;
    return span->kind == SPAN_ANNOTATION || span->kind == SPAN_STEP ? SPANS_NVTX : SPANS_OTHER;
}

struct timing {
    int64_t start_ns, end_ns;
    uint32_t name;
};

static inline struct timing timing_of(enum table_id table, const void *row) {
    const struct gpu_event_row *event = row;
    const struct api_call_row *call = row;
    const struct span_row *span = row;
    const struct counter_row *counter = row;
    const struct flow_row *flow = row;
    const struct memory_event_row *memory = row;
    switch (table) {
    case TABLE_GPU_EVENTS:
        return (struct timing){event->start_ns, event->end_ns, event->name};
    case TABLE_API_CALLS:
        return (struct timing){call->start_ns, call->end_ns, call->name};
    case TABLE_SPANS:
        return (struct timing){span->start_ns, span->end_ns, span->name};
    case TABLE_COUNTERS:
        return (struct timing){counter->time_ns, counter->time_ns, counter->name};
    case TABLE_MEMORY_EVENTS:
        return (struct timing){memory->time_ns, memory->time_ns, 0};
    default:
        return (struct timing){flow->time_ns, flow->time_ns, flow->name};
    }
}

static inline void keep(struct sink *sink, enum table_id table, const void *row, struct timing timing) {
    sink->first_ns = sink->has_times ? MIN(sink->first_ns, timing.start_ns) : timing.start_ns;
    sink->last_ns = sink->has_times ? MAX(sink->last_ns, timing.end_ns) : timing.end_ns;
    sink->has_times = true;
    if (table == TABLE_SPANS)
        sink->spans[source_of(row)]++;
    const struct gpu_event_row *event = row;
    if (table == TABLE_GPU_EVENTS && (!sink->kept[table] || event->device != sink->last_device)) {
        sink->last_device = event->device;
        intern_add(&sink->busy_devices, &event->device, sizeof event->device, NULL);
    }
    sink->kept[table]++;
    spool_add_row(sink->stream, table, row);
}

static inline void note_start(struct starts *starts, int64_t start_ns) {
    starts->latest_ns = MAX(starts->latest_ns, start_ns);
    int64_t at = MIN(starts->count, EARLIEST_KEPT);
    for (; at > 0 && start_ns < starts->earliest_ns[at - 1]; at--)
        if (at < EARLIEST_KEPT)
            starts->earliest_ns[at] = starts->earliest_ns[at - 1];
    if (at < EARLIEST_KEPT)
        starts->earliest_ns[at] = start_ns;
    starts->count++;
}

/* The few earliest are passed over, since their times may be wrong too. */
static bool is_far(const struct starts *starts, int64_t start_ns) {
    if (!starts->count)
        return false;
    int64_t first_ns = starts->earliest_ns[MIN(starts->count / 4, EARLIEST_KEPT - 1)];
    return start_ns < first_ns - MIN(starts->latest_ns - first_ns, FAR_NS - FAR_SLACK_NS) - FAR_SLACK_NS;
}

static void judge_held(struct sink *sink) {
    for (enum table_id table = 0; table < FIRST_SUMMARY_TABLE; table++) {
        struct row_list *held = &sink->held[table];
        for (size_t i = 0; i < held->count; i++) {
            const void *row = (const char *)held->items + i * schema[table].row_size;
            struct timing timing = timing_of(table, row);
            if (is_far(&sink->starts, timing.start_ns))
                sink_lost_time(sink, table, timing.name);
            else
                keep(sink, table, row, timing);
        }
        free(held->items);
        *held = (struct row_list){0};
    }
}

static inline void add(struct sink *sink, enum table_id table, const void *row) {
    struct timing timing = timing_of(table, row);
    bool is_gpus = table == TABLE_GPU_EVENTS || table == TABLE_API_CALLS;
    if (timing.end_ns < timing.start_ns || (uint64_t)timing.end_ns - timing.start_ns > MAX_DURATION_NS ||
        (is_gpus && timing.start_ns < 0)) {
        sink_lost_time(sink, table, timing.name);
    } else if (timing.start_ns > 0) {
        note_start(&sink->starts, timing.start_ns);
        keep(sink, table, row, timing);
    } else {
        memcpy(row_list_append(&sink->held[table], schema[table].row_size), row, schema[table].row_size);
        if (sink->held[table].count == MAX_HELD_ROWS)
            judge_held(sink);
    }
}

void sink_gpu_event(struct sink *sink, const struct gpu_event_row *row) {
    add(sink, TABLE_GPU_EVENTS, row);
}

void sink_api_call(struct sink *sink, const struct api_call_row *row) {
    add(sink, TABLE_API_CALLS, row);
}

void sink_span(struct sink *sink, const struct span_row *row) {
    add(sink, TABLE_SPANS, row);
}

void sink_counter(struct sink *sink, const struct counter_row *row) {
    add(sink, TABLE_COUNTERS, row);
}

void sink_flow(struct sink *sink, const struct flow_row *row) {
    add(sink, TABLE_FLOWS, row);
}

void sink_memory_event(struct sink *sink, const struct memory_event_row *row) {
    add(sink, TABLE_MEMORY_EVENTS, row);
}

static void warn_of_lost_times(const struct sink *sink, struct import *import) {
    int64_t all = 0, gpu = sink->lost[TABLE_GPU_EVENTS];
    for (size_t table = 0; table < COUNT_OF(sink->lost); table++)
        all += sink->lost[table];
    if (!all)
        return;
    AUTO_FREE char *name = text_fit(sink_name_text(sink, sink->first_lost_name), 60, TEXT_CUT_END);
    AUTO_FREE char *example = *name ? must_format(", such as \"%s\"", name) : must_strdup("");
    import_warn(
        import,
        "left out %s event%s (%s on the GPU) with a lost timestamp%s: the time is missing, is 0 far from "
        "all others, or its duration is negative or over 30 days%s",
        units_count(all).text, all == 1 ? "" : "s", units_count(gpu).text, example,
        gpu ? ". GPU counts are too low, and idle time too high" : "");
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
    judge_held(sink);
    warn_of_lost_times(sink, import);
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
