/* Stores the rows that have a time, and leaves out those whose time was lost. */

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
/* So many held rows of a table are judged by the times known so far, which keeps memory fixed. */
#define MAX_HELD_ROWS 131072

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

void sink_rows_finish(struct sink *sink, struct import *import) {
    judge_held(sink);
    warn_of_lost_times(sink, import);
}
