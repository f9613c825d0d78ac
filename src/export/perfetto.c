/* Perfetto sorts packets by time and keeps the order of equals, so a slice's end can follow its begin at
 * once. */

#include "base/cleanup.h"
#include "base/hash.h"
#include "export/labels.h"
#include "export/perfetto_args.h"
#include "export/sample_runs.h"
#include "store/cursor.h"

#include <sys/param.h>

enum { EVENT_CATEGORY_ID = 3, EVENT_NAME_ID = 10, EVENT_VALUE = 44, EVENT_FLOW = 47, EVENT_FLOW_END = 48 };

/* Of one graph launch. It bounds the size of a packet. */
#define MAX_ARROWS 65536

enum track_kind { THREAD, SAMPLES, ASIDE, ASYNC, COUNTER, DEVICE, STREAM, STREAM_ANNOTATIONS, STREAM_WAITS };

struct track_key {
    uint32_t kind, tid, device, name, series, aside;
};

/* An arrow has one end, so a launch needs one for each piece of its work. */
struct graph_launch {
    uint32_t events, written;
};

struct exporter {
    struct perfetto_writer *writer;
    struct timeline timeline;
    int32_t pid;
    uint64_t process_track;
    struct tally tracks;         /* lanes by track_key */
    struct tally graph_launches; /* by correlation id */
    struct protobuf fields;
};

static char *name_track(struct timeline *timeline, struct track_key key) {
    AUTO_FREE char *thread = key.kind <= ASIDE ? timeline_thread_label(timeline, key.tid) : NULL;
    const char *name = timeline_text(timeline, key.name);
    switch (key.kind) {
    case THREAD:
        return must_strdup(thread);
    case SAMPLES:
        return must_format("Python samples: %s", thread);
    case ASIDE:
        return must_format("%s: %s", aside_title(key.aside), thread);
    case ASYNC:
    case COUNTER:
        return must_format("%s%s%s", name, key.series ? " " : "", timeline_text(timeline, key.series));
    case DEVICE:
        return label_device(timeline->process, key.device);
    default:
        return must_format("GPU %u stream %u%s", key.device, key.tid,
                           key.kind == STREAM         ? ""
                           : key.kind == STREAM_WAITS ? " waits"
                                                      : " annotations");
    }
}

/* It holds until the next call. */
static struct lanes *find_track(struct exporter *exporter, struct track_key key, uint64_t parent) {
    struct lanes *lanes = TALLY_ROW(&exporter->tracks, struct lanes, key);
    if (lanes->uuid)
        return lanes;
    lanes->name = name_track(&exporter->timeline, key);
    lanes->parent = parent;
    /* A kernel that runs during another is no part of it. */
    lanes->max_depth = key.kind == THREAD || key.kind == STREAM_ANNOTATIONS || key.aside == ASIDE_STEPS
                           ? MAX_SLICE_DEPTH
                           : 1;
    if (key.kind == THREAD && key.tid)
        lanes->parent = lanes->uuid =
            perfetto_add_thread(exporter->writer, exporter->pid, key.tid, lanes->name);
    else
        lanes->uuid = perfetto_add_track(exporter->writer, parent, lanes->name, key.kind == COUNTER);
    return lanes;
}

static struct lanes *track_of(struct exporter *exporter, const struct event *event) {
    uint32_t span_kind = event->table == TABLE_SPANS ? event->span.kind : SPAN_OTHER;
    uint64_t parent = exporter->process_track;
    struct track_key key = {.kind = THREAD, .tid = event->tid};
    if (event->on_gpu) {
        parent =
            find_track(exporter, (struct track_key){.kind = DEVICE, .device = event->device}, parent)->uuid;
        key.device = event->device;
        key.kind = span_kind == SPAN_OTHER      ? STREAM
                   : span_kind == SPAN_GPU_SYNC ? STREAM_WAITS
                                                : STREAM_ANNOTATIONS;
    } else if (event->aside) {
        key = (struct track_key){.kind = ASIDE, .tid = event->tid, .aside = event->aside};
    } else if (span_kind == SPAN_ASYNC) {
        key = (struct track_key){.kind = ASYNC, .name = event->name};
    } else if (event->table == TABLE_COUNTERS) {
        key = (struct track_key){COUNTER, event->tid, 0, event->name, event->counter.series, 0};
    }
    return find_track(exporter, key, parent);
}

static void add_name(struct exporter *exporter, const char *name, const char *category) {
    protobuf_number(&exporter->fields, EVENT_NAME_ID, perfetto_intern(exporter->writer, INTERNED_NAME, name));
    if (*category)
        protobuf_number(&exporter->fields, EVENT_CATEGORY_ID,
                        perfetto_intern(exporter->writer, INTERNED_CATEGORY, category));
}

/* Ids are global in a trace. */
static void add_arrow(struct exporter *exporter, uint32_t field, enum table_id table, uint64_t id,
                      uint32_t part) {
    uint64_t key[] = {exporter->process_track, table, id, part};
    protobuf_fixed64(&exporter->fields, field, hash_bytes(key, sizeof key));
}

static struct graph_launch *find_graph_launch(const struct exporter *exporter, uint64_t correlation_id) {
    return TALLY_FIND(&exporter->graph_launches, struct graph_launch, correlation_id);
}

static void add_arrows(struct exporter *exporter, const struct event *event) {
    struct graph_launch *graph = find_graph_launch(exporter, event->correlation_id);
    if (event->table == TABLE_FLOWS) {
        add_arrow(exporter, event->flow.phase == FLOW_END ? EVENT_FLOW_END : EVENT_FLOW, TABLE_FLOWS,
                  event->flow.id, event->category);
    } else if (event->table == TABLE_GPU_EVENTS && event->correlation_id) {
        add_arrow(exporter, EVENT_FLOW_END, TABLE_GPU_EVENTS, event->correlation_id,
                  graph ? graph->written++ : 0);
    } else if (terms_is_launch(event)) {
        for (uint32_t i = 0; i < (graph ? MIN(graph->events, MAX_ARROWS) : 1); i++)
            add_arrow(exporter, EVENT_FLOW, TABLE_GPU_EVENTS, event->correlation_id, i);
        if (graph)
            graph->events = 0;
    }
}

static void write_slice(struct exporter *exporter, const struct event *event) {
    struct timeline *timeline = &exporter->timeline;
    add_name(exporter, timeline_event_name(timeline, event), terms_category(timeline, event));
    AUTO(terms_free) struct terms terms;
    terms_list(timeline, event, &terms);
    for (size_t i = 0; i < terms.count; i++)
        perfetto_add_term(exporter->writer, &exporter->fields, &terms.items[i]);
    size_t size;
    const char *args = arguments_get(&timeline->arguments, event->args, &size);
    protobuf_append(&exporter->fields, args, size);
    add_arrows(exporter, event);

    uint64_t track = lanes_place(track_of(exporter, event), exporter->writer, event->start_ns, event->end_ns);
    bool lasts = event->end_ns > event->start_ns;
    perfetto_write_event(exporter->writer, lasts ? EVENT_BEGIN : EVENT_INSTANT, track, event->start_ns,
                         &exporter->fields);
    if (lasts)
        perfetto_write_event(exporter->writer, EVENT_END, track, event->end_ns, NULL);
}

static void write_counter(struct exporter *exporter, const struct event *event) {
    protobuf_double(&exporter->fields, EVENT_VALUE, event->counter.value);
    perfetto_write_event(exporter->writer, EVENT_COUNTER, track_of(exporter, event)->uuid, event->start_ns,
                         &exporter->fields);
}

static uint64_t sample_track(struct exporter *exporter, uint32_t tid) {
    return find_track(exporter, (struct track_key){.kind = SAMPLES, .tid = tid}, exporter->process_track)
        ->uuid;
}

static void begin_frame(void *context, uint32_t tid, const struct code_line *frame, int64_t start_ns) {
    struct exporter *exporter = context;
    AUTO_FREE char *name = label_frame(frame);
    add_name(exporter, name, SAMPLE_CATEGORY);
    perfetto_write_event(exporter->writer, EVENT_BEGIN, sample_track(exporter, tid), start_ns,
                         &exporter->fields);
}

static void end_frame(void *context, uint32_t tid, __attribute__((unused)) const struct code_line *frame,
                      __attribute__((unused)) int64_t start_ns, int64_t end_ns) {
    struct exporter *exporter = context;
    perfetto_write_event(exporter->writer, EVENT_END, sample_track(exporter, tid), end_ns, NULL);
}

static int count_graph_work(struct exporter *exporter, struct profile *profile, size_t process,
                            struct error *err) {
    struct cursor *calls = cursor_open(profile, process, TABLE_API_CALLS, CURSOR_ANY_ORDER);
    for (const struct api_call_row *call; (call = cursor_next(calls));)
        if (call->kind == API_CALL_GRAPH_LAUNCH && call->correlation_id)
            TALLY_ROW(&exporter->graph_launches, struct graph_launch, call->correlation_id)->events = 0;
    struct cursor *events = cursor_open(profile, process, TABLE_GPU_EVENTS, CURSOR_ANY_ORDER);
    for (const struct gpu_event_row *event;
         exporter->graph_launches.rows.count && (event = cursor_next(events));) {
        struct graph_launch *graph = find_graph_launch(exporter, event->correlation_id);
        if (graph)
            graph->events++;
    }
    return cursor_close(calls, err) | cursor_close(events, err);
}

static void write_events(struct exporter *exporter) {
    exporter->timeline.outer_first = true;
    struct sample_runs runs = {.begin = begin_frame, .end = end_frame, .context = exporter};
    for (const struct event *event;
         !ferror_unlocked(exporter->writer->out) && (event = timeline_next(&exporter->timeline));) {
        if (event->table == TABLE_PYTHON_SAMPLES)
            sample_runs_add(&runs, &exporter->timeline, event);
        else if (event->table == TABLE_COUNTERS)
            write_counter(exporter, event);
        else
            write_slice(exporter, event);
    }
    sample_runs_finish(&runs);
}

int export_perfetto(const struct export_job *job, FILE *out, struct error *err) {
    AUTO(perfetto_writer_free) struct perfetto_writer writer = {.out = out};
    struct viewer_pids pids = {0};
    struct export_clock clock = export_clock_find(job);
    int status = 0;
    for (EACH_PROCESS(process, job)) {
        /* Pid 0 is the kernel's idle task there. */
        struct exporter exporter = {
            .writer = &writer, .pid = viewer_pid(&pids, export_process(job, process)->pid ?: UNKNOWN_NUMBER)};
        perfetto_start_sequence(&writer);
        AUTO_FREE char *label = label_process(job, process);
        exporter.process_track = perfetto_add_process(&writer, exporter.pid, label);
        status = timeline_open(&exporter.timeline, job, clock, process, perfetto_encode_args, &writer, err);
        if (status == 0 && (status = count_graph_work(&exporter, job->profile, process, err)) == 0)
            write_events(&exporter);
        status |= timeline_close(&exporter.timeline, err);
        for (EACH_ROW(struct lanes, lanes, &exporter.tracks.rows))
            lanes_free(lanes);
        tally_free(&exporter.tracks);
        tally_free(&exporter.graph_launches);
        free(exporter.fields.bytes);
        if (status < 0 || ferror(out))
            break;
    }
    intern_free(&pids.taken);
    return status;
}
