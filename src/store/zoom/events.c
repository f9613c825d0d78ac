#include "store/zoom/events.h"

#include "store/columns.h"
#include "store/cpu/rows.h"
#include "store/io/rows.h"
#include "store/rows.h"
#include "store/summary/families.h"
#include "store/summary/steps/rows.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

static const char *const track_kinds[TRACK_KINDS] = {
    "steps",  "gpu",         "gpu_annotations", "stream",         "gpu_syncs",
    "phases", "annotations", "python",          "python_samples", "operators",
    "calls",  "ranges",      "async",           "native_samples", "syscalls",
    "waits",  "connections", "counter"};
static const char *const work_classes[WORK_CLASSES] = {
    "compute",    "comm",    "memcpy",   "memset",    "launch", "transfer",   "sync",
    "allocation", "call",    "operator", "python",    "module", "annotation", "step",
    "native",     "syscall", "blocked",  "preempted", "other"};
static const char *const sources[ZOOM_SOURCES] = {
    "gpu_events", "api_calls",          "spans",    "python_samples", "cpu_samples", "syscall_events",
    "cpu_waits",  "connection_samples", "counters", "step_summary"};
static const char *const page_kinds[] = {"block", "level", "open", "rare"};

/* What a later release adds reads as the steps', which are never stored, and so is left out. */
const struct labels track_kind_labels = {track_kinds, TRACK_KINDS, TRACK_STEPS};
const struct labels zoom_source_labels = {sources, ZOOM_SOURCES, ZOOM_STEPS};
const struct labels work_class_labels = {work_classes, WORK_CLASSES, WORK_OTHER};
const struct labels page_kind_labels = {page_kinds, COUNT_OF(page_kinds), PAGE_RARE};

enum { NAMES_COMM = 1, NAMES_PHASE = 2 };

struct name_traits name_traits_find(const struct names *names) {
    struct name_traits traits = {must_calloc(names->rows.count + 1, 1), names->rows.count + 1};
    for (uint32_t id = 1; id < traits.count; id++) {
        const char *text = names_text(names, id);
        traits.flags[id] =
            (kernel_is_comm(text) ? NAMES_COMM : 0) | (strcmp(text, STEP_PHASE_CATEGORY) ? 0 : NAMES_PHASE);
    }
    return traits;
}

static bool has_trait(const struct name_traits *traits, uint32_t name, int trait) {
    return name < traits->count && traits->flags[name] & trait;
}

static bool set(struct zoom_event *event, __int128 start_ns, __int128 end_ns, uint32_t name,
                enum work_class class) {
    event->start_ns = zoom_clamp_ns(start_ns);
    event->end_ns = zoom_clamp_ns(MAX(start_ns, end_ns));
    event->name = name;
    event->class = class;
    return true;
}

#define DESCRIBER(name)                                                                             \
    static bool name(const void *any_row, const struct name_traits *traits __attribute__((unused)), \
                     struct track_key *track_ret, struct zoom_event *event)

#define ROW struct gpu_event_row
static const struct column gpu_columns[] = {
    COLUMN(start_ns),       COLUMN(end_ns), LABELLED(kind, gpu_event_kind_labels),
    NAMED("name_id", name), COLUMN(device), COLUMN(stream),
    COLUMN(correlation_id)};
DESCRIBER(describe_gpu) {
    const ROW *row = any_row;
    *track_ret = (struct track_key){TRACK_STREAM, {row->device, row->stream}};
    event->link = row->correlation_id;
    return set(event, row->start_ns, row->end_ns, row->name,
               row->kind == GPU_EVENT_MEMCPY              ? WORK_MEMCPY
               : row->kind == GPU_EVENT_MEMSET            ? WORK_MEMSET
               : has_trait(traits, row->name, NAMES_COMM) ? WORK_COMM
                                                          : WORK_COMPUTE);
}
#undef ROW

#define ROW struct api_call_row
static const struct column call_columns[] = {
    COLUMN(start_ns),       COLUMN(end_ns), LABELLED(kind, api_call_kind_labels),
    NAMED("name_id", name), COLUMN(tid),    COLUMN(correlation_id)};
DESCRIBER(describe_call) {
    static const enum work_class classes[] = {
        [API_CALL_LAUNCH] = WORK_LAUNCH,   [API_CALL_GRAPH_LAUNCH] = WORK_LAUNCH,
        [API_CALL_MEMCPY] = WORK_TRANSFER, [API_CALL_MEMSET] = WORK_TRANSFER,
        [API_CALL_SYNC] = WORK_SYNC,       [API_CALL_MALLOC] = WORK_ALLOCATION,
        [API_CALL_FREE] = WORK_ALLOCATION, [API_CALL_OTHER] = WORK_CALL};
    const ROW *row = any_row;
    *track_ret = (struct track_key){TRACK_CALLS, {row->tid}};
    event->link = row->correlation_id;
    return set(event, row->start_ns, row->end_ns, row->name,
               row->kind < COUNT_OF(classes) ? classes[row->kind] : WORK_CALL);
}
#undef ROW

#define ROW struct span_row
static const struct column span_columns[] = {COLUMN(start_ns),
                                             COLUMN(end_ns),
                                             LABELLED(kind, span_kind_labels),
                                             NAMED("name_id", name),
                                             NAMED("category_id", category),
                                             COLUMN(tid),
                                             COLUMN(device),
                                             COLUMN(external_id)};
DESCRIBER(describe_span) {
    static const struct {
        enum track_kind track;
        enum work_class class;
    } roles[] = {
        [SPAN_OPERATOR] = {TRACK_OPERATORS, WORK_OPERATOR},
        [SPAN_PYTHON] = {TRACK_PYTHON, WORK_PYTHON},
        [SPAN_MODULE] = {TRACK_PYTHON, WORK_MODULE},
        [SPAN_ANNOTATION] = {TRACK_ANNOTATIONS, WORK_ANNOTATION},
        [SPAN_STEP] = {TRACK_PHASES, WORK_STEP},
        [SPAN_OTHER] = {TRACK_RANGES, WORK_OTHER},
        [SPAN_ASYNC] = {TRACK_ASYNC, WORK_ANNOTATION},
        [SPAN_INSTANT] = {TRACK_RANGES, WORK_OTHER},
        [SPAN_GPU_ANNOTATION] = {TRACK_GPU_ANNOTATIONS, WORK_ANNOTATION},
        [SPAN_GPU_SYNC] = {TRACK_GPU_SYNCS, WORK_SYNC},
    };
    const ROW *row = any_row;
    uint32_t kind = row->kind < COUNT_OF(roles) ? row->kind : SPAN_OTHER;
    if (kind == SPAN_GPU_ANNOTATION || kind == SPAN_GPU_SYNC)
        *track_ret = (struct track_key){roles[kind].track, {row->device, row->tid}};
    else
        *track_ret = (struct track_key){
            has_trait(traits, row->category, NAMES_PHASE) ? TRACK_PHASES : roles[kind].track, {row->tid}};
    event->link = kind == SPAN_OPERATOR ? row->external_id : 0;
    return set(event, row->start_ns, row->end_ns, row->name, roles[kind].class);
}
#undef ROW

#define SAMPLE_COLUMNS COLUMN(time_ns), COLUMN(weight_ns), COLUMN(tid), COLUMN(stack_id)

#define ROW struct python_sample_row
static const struct column python_columns[] = {SAMPLE_COLUMNS};
DESCRIBER(describe_python_sample) {
    const ROW *row = any_row;
    *track_ret = (struct track_key){TRACK_PYTHON_SAMPLES, {row->tid}};
    return set(event, (__int128)row->time_ns - MAX(row->weight_ns, 0), row->time_ns, row->stack_id,
               WORK_PYTHON);
}
#undef ROW

#define ROW struct cpu_sample_row
static const struct column native_columns[] = {SAMPLE_COLUMNS};
DESCRIBER(describe_cpu_sample) {
    const ROW *row = any_row;
    *track_ret = (struct track_key){TRACK_NATIVE_SAMPLES, {row->tid}};
    return set(event, (__int128)row->time_ns - MAX(row->weight_ns, 0), row->time_ns, row->stack_id,
               WORK_NATIVE);
}
#undef ROW

#define ROW struct syscall_row
static const struct column syscall_columns[] = {COLUMN(start_ns), COLUMN(end_ns), NAMED("name_id", name),
                                                COLUMN(tid)};
DESCRIBER(describe_syscall) {
    const ROW *row = any_row;
    *track_ret = (struct track_key){TRACK_SYSCALLS, {row->tid}};
    return set(event, row->start_ns, row->end_ns, row->name, WORK_SYSCALL);
}
#undef ROW

#define ROW struct cpu_wait_row
static const struct column wait_columns[] = {COLUMN(start_ns), COLUMN(end_ns),
                                             LABELLED(kind, cpu_wait_kind_labels), COLUMN(tid)};
DESCRIBER(describe_wait) {
    const ROW *row = any_row;
    *track_ret = (struct track_key){TRACK_WAITS, {row->tid}};
    uint32_t kind = labels_known(&cpu_wait_kind_labels, row->kind);
    return set(event, row->start_ns, row->end_ns, kind,
               kind == CPU_WAIT_PREEMPTED ? WORK_PREEMPTED : WORK_BLOCKED);
}
#undef ROW

#define ROW struct connection_sample_row
static const struct column connection_columns[] = {COLUMN(time_ns), NAMED("peer_id", peer)};
DESCRIBER(describe_connection) {
    const ROW *row = any_row;
    *track_ret = (struct track_key){.kind = TRACK_CONNECTIONS};
    return set(event, row->time_ns, row->time_ns, row->peer, WORK_OTHER);
}
#undef ROW

#define ROW struct counter_row
static const struct column counter_columns[] = {COLUMN(time_ns), NAMED("name_id", name),
                                                NAMED("series_id", series), COLUMN(tid), COLUMN(value)};
DESCRIBER(describe_value) {
    const ROW *row = any_row;
    *track_ret = (struct track_key){TRACK_COUNTER, {row->name, row->series, row->tid}};
    event->value = row->value;
    return isfinite(row->value) && set(event, row->time_ns, row->time_ns, row->name, WORK_OTHER);
}
#undef ROW

DESCRIBER(describe_step) {
    const struct step_summary_row *row = any_row;
    *track_ret = (struct track_key){.kind = TRACK_STEPS};
    return set(event, row->start_ns, (__int128)row->start_ns + row->duration_ns, 0, WORK_STEP);
}

const struct source_reader source_readers[ZOOM_SOURCES] = {
    [ZOOM_GPU_EVENTS] = {TABLE_GPU_EVENTS, TABLE(gpu_columns, gpu_event_row), describe_gpu},
    [ZOOM_CALLS] = {TABLE_API_CALLS, TABLE(call_columns, api_call_row), describe_call},
    [ZOOM_SPANS] = {TABLE_SPANS, TABLE(span_columns, span_row), describe_span},
    [ZOOM_PYTHON_SAMPLES] = {TABLE_PYTHON_SAMPLES, TABLE(python_columns, python_sample_row),
                             describe_python_sample},
    [ZOOM_CPU_SAMPLES] = {TABLE_CPU_SAMPLES, TABLE(native_columns, cpu_sample_row), describe_cpu_sample},
    [ZOOM_SYSCALLS] = {TABLE_SYSCALL_EVENTS, TABLE(syscall_columns, syscall_row), describe_syscall},
    [ZOOM_WAITS] = {TABLE_CPU_WAITS, TABLE(wait_columns, cpu_wait_row), describe_wait},
    [ZOOM_CONNECTIONS] = {TABLE_CONNECTION_SAMPLES, TABLE(connection_columns, connection_sample_row),
                          describe_connection},
    [ZOOM_COUNTERS] = {TABLE_COUNTERS, TABLE(counter_columns, counter_row), describe_value},
    [ZOOM_STEPS] = {.table = TABLE_STEP_SUMMARY, .describe = describe_step},
};

enum zoom_source track_source(enum track_kind kind) {
    switch (kind) {
    case TRACK_STEPS:
        return ZOOM_STEPS;
    case TRACK_GPU:
    case TRACK_STREAM:
        return ZOOM_GPU_EVENTS;
    case TRACK_CALLS:
        return ZOOM_CALLS;
    case TRACK_PYTHON_SAMPLES:
        return ZOOM_PYTHON_SAMPLES;
    case TRACK_NATIVE_SAMPLES:
        return ZOOM_CPU_SAMPLES;
    case TRACK_SYSCALLS:
        return ZOOM_SYSCALLS;
    case TRACK_WAITS:
        return ZOOM_WAITS;
    case TRACK_CONNECTIONS:
        return ZOOM_CONNECTIONS;
    case TRACK_COUNTER:
        return ZOOM_COUNTERS;
    default:
        return ZOOM_SPANS;
    }
}
