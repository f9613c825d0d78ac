/* Chrome trace JSON as PyTorch's profiler writes it, with one event on a line. */

#include "base/cleanup.h"
#include "export/chrome_header.h"
#include "export/labels.h"
#include "export/quote.h"
#include "export/sample_runs.h"
#include "export/terms.h"

#include <jansson.h>
#include <math.h>
#include <string.h>

/* An aside is its number past the last of these. */
enum { HOST_THREAD, SAMPLED_THREAD, GPU_STREAM };

struct place {
    int32_t pid;
    uint32_t tid;
    bool is_named;
};

struct exporter {
    FILE *out;
    bool has_events;
    struct viewer_pids pids;

    /* Of the process in hand. */
    size_t index; /* among those exported */
    char *rank;
    int32_t pid;
    struct timeline timeline;
    struct tally places;
};

/* Writes the members of the object, to follow others. */
static void encode_args(__attribute__((unused)) void *context, const char *text, FILE *out) {
    json_auto_t *object = json_loads(text, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL);
    if (!json_is_object(object)) {
        fputs("\"args\":", out);
        quote_json(out, text);
    } else if (json_object_size(object)) {
        const char *start = strchr(text, '{') + 1;
        quote_json_value(out, start, strrchr(text, '}') - start);
    }
}

static void write_microseconds(FILE *out, const char *key, int64_t ns) {
    uint64_t size = ns < 0 ? -(uint64_t)ns : (uint64_t)ns;
    fprintf(out, ",\"%s\":%s%ju.%03u", key, ns < 0 ? "-" : "", (uintmax_t)(size / 1000),
            (unsigned)(size % 1000));
}

/* The caller closes the object. */
static void begin_event(struct exporter *exporter, char phase, const char *category, const char *name,
                        struct place place, int64_t time_ns) {
    FILE *out = exporter->out;
    fprintf(out, "%s{\"ph\":\"%c\",", exporter->has_events ? ",\n" : "", phase);
    exporter->has_events = true;
    if (*category) {
        fputs_unlocked("\"cat\":", out);
        quote_json(out, category);
        putc_unlocked(',', out);
    }
    fputs_unlocked("\"name\":", out);
    quote_json(out, name);
    fprintf(out, ",\"pid\":%d,\"tid\":%u", place.pid, place.tid);
    if (phase != 'M')
        write_microseconds(out, "ts", time_ns);
}

static void write_name(struct exporter *exporter, const char *of, struct place place, const char *name) {
    begin_event(exporter, 'M', "", of, place, 0);
    fputs(",\"args\":{\"name\":", exporter->out);
    quote_json(exporter->out, name);
    fputs("}}", exporter->out);
}

/* A GPU is a process of its own there, and so are the samples and each aside. */
static int32_t find_pid(struct exporter *exporter, uint32_t kind, uint32_t device) {
    if (kind == HOST_THREAD)
        return exporter->pid;
    uint32_t key[] = {kind, device};
    struct place *place = TALLY_ROW(&exporter->places, struct place, key);
    if (!place->is_named) {
        *place = (struct place){
            viewer_pid(&exporter->pids, kind == GPU_STREAM ? (int64_t)device : UNKNOWN_NUMBER), 0, true};
        AUTO_FREE char *card = kind == GPU_STREAM ? label_device(exporter->timeline.process, device) : NULL;
        AUTO_FREE char *name = must_format("%s: %s", exporter->rank,
                                           card
                                               ?: kind == SAMPLED_THREAD ? "Python samples"
                                                                         : aside_title(kind - GPU_STREAM));
        write_name(exporter, "process_name", *place, name);
    }
    return place->pid;
}

static struct place find_place(struct exporter *exporter, uint32_t kind, uint32_t device, uint32_t tid) {
    int32_t pid = find_pid(exporter, kind, device);
    uint32_t key[] = {kind, device, tid};
    struct place *place = TALLY_ROW(&exporter->places, struct place, key);
    if (!place->is_named) {
        *place = (struct place){pid, tid, true};
        AUTO_FREE char *name = kind == GPU_STREAM ? must_format("stream %u", tid)
                                                  : timeline_thread_label(&exporter->timeline, tid);
        write_name(exporter, "thread_name", *place, name);
    }
    return *place;
}

static void write_term(FILE *out, const struct term *term) {
    fprintf(out, "\"%s\":", term->key);
    if (term->text)
        quote_json(out, term->text);
    else if (term->sizes)
        fprintf(out, "[%u,%u,%u]", term->sizes[0], term->sizes[1], term->sizes[2]);
    else
        fprintf(out, term->is_signed ? "%jd" : "%ju", term->number);
}

static void end_with_args(struct exporter *exporter, const struct event *event) {
    FILE *out = exporter->out;
    AUTO(terms_free) struct terms terms;
    terms_list(&exporter->timeline, event, &terms);
    size_t size;
    const char *members = arguments_get(&exporter->timeline.arguments, event->args, &size);
    fputs_unlocked(",\"args\":{", out);
    fwrite_unlocked(members, 1, size, out);
    for (size_t i = 0; i < terms.count; i++) {
        fputs_unlocked(i || size ? "," : "", out);
        write_term(out, &terms.items[i]);
    }
    fputs_unlocked("}}", out);
}

/* Ids are global in a trace, and the first process keeps its own. */
static void write_id(const struct exporter *exporter, uint64_t id) {
    fprintf(exporter->out, ",\"id\":%ju", (uintmax_t)(id ^ ((uint64_t)exporter->index << 36)));
}

static void write_arrow(struct exporter *exporter, char phase, const char *category, const char *name,
                        struct place place, int64_t time_ns, uint64_t id) {
    begin_event(exporter, phase, category, name, place, time_ns);
    write_id(exporter, id);
    fputs_unlocked(phase == 'f' ? ",\"bp\":\"e\"}" : "}", exporter->out);
}

static void write_span(struct exporter *exporter, const struct event *event, const char *category,
                       const char *name, struct place place) {
    uint32_t kind = event->table == TABLE_SPANS ? event->span.kind : SPAN_OTHER;
    kind = event->table == TABLE_CONNECTION_SAMPLES ? SPAN_INSTANT : kind;
    category = kind == SPAN_ASYNC && !*category ? "async" : category;
    begin_event(exporter,
                kind == SPAN_ASYNC     ? 'b'
                : kind == SPAN_INSTANT ? 'i'
                                       : 'X',
                category, name, place, event->start_ns);
    if (kind == SPAN_ASYNC)
        write_id(exporter, event->correlation_id);
    else if (kind == SPAN_INSTANT)
        fputs(",\"s\":\"t\"", exporter->out);
    else
        write_microseconds(exporter->out, "dur", event->end_ns - event->start_ns);
    end_with_args(exporter, event);
    bool is_launched = event->table == TABLE_GPU_EVENTS && event->correlation_id;
    if (kind == SPAN_ASYNC)
        write_arrow(exporter, 'e', category, name, place, event->end_ns, event->correlation_id);
    else if (is_launched || terms_is_launch(event))
        write_arrow(exporter, is_launched ? 'f' : 's', "ac2g", "ac2g", place, event->start_ns,
                    event->correlation_id);
}

static void write_event(struct exporter *exporter, const struct event *event) {
    const char *name = timeline_event_name(&exporter->timeline, event);
    const char *category = terms_category(&exporter->timeline, event);
    struct place place =
        find_place(exporter, event->on_gpu || event->aside ? GPU_STREAM + event->aside : HOST_THREAD,
                   event->device, event->tid);
    if (event->table == TABLE_FLOWS) {
        write_arrow(exporter, "stf"[event->flow.phase % 3], category, name, place, event -> start_ns,
                    event -> flow.id);
    } else if (event->table != TABLE_COUNTERS) {
        write_span(exporter, event, category, name, place);
    } else if (isfinite(event->counter.value)) {
        begin_event(exporter, 'C', category, name, place, event->start_ns);
        fputs_unlocked(",\"args\":{", exporter->out);
        quote_json(exporter->out, event->counter.series
                                      ? timeline_text(&exporter->timeline, event->counter.series)
                                      : "value");
        fprintf(exporter->out, ":%.17g}}", event->counter.value);
    }
}

static void write_frame(void *context, uint32_t tid, const struct code_line *frame, int64_t start_ns,
                        int64_t end_ns) {
    struct exporter *exporter = context;
    AUTO_FREE char *name = label_frame(frame);
    begin_event(exporter, 'X', SAMPLE_CATEGORY, name, find_place(exporter, SAMPLED_THREAD, 0, tid), start_ns);
    write_microseconds(exporter->out, "dur", end_ns - start_ns);
    putc_unlocked('}', exporter->out);
}

static int write_process(struct exporter *exporter, const struct export_job *job, struct export_clock clock,
                         size_t process, struct error *err) {
    AUTO_FREE char *rank = exporter->rank = label_rank(job, process);
    AUTO_FREE char *label = label_process(job, process);
    exporter->index = process - job->range.first;
    exporter->pid = viewer_pid(&exporter->pids, export_process(job, process)->pid);
    write_name(exporter, "process_name", (struct place){.pid = exporter->pid}, label);
    struct timeline *timeline = &exporter->timeline;
    struct sample_runs runs = {.end = write_frame, .context = exporter};
    int status = timeline_open(timeline, job, clock, process, encode_args, NULL, err);
    for (const struct event *event; !ferror_unlocked(exporter->out) && (event = timeline_next(timeline));) {
        if (event->table == TABLE_PYTHON_SAMPLES)
            sample_runs_add(&runs, timeline, event);
        else
            write_event(exporter, event);
    }
    sample_runs_finish(&runs);
    tally_free(&exporter->places);
    return status | timeline_close(timeline, err);
}

int export_chrome(const struct export_job *job, FILE *out, struct error *err) {
    struct exporter exporter = {.out = out};
    struct export_clock clock = export_clock_find(job);
    putc('{', out);
    chrome_write_header(job, clock, out);
    fputs("\"traceEvents\": [\n", out);
    int status = 0;
    for (EACH_PROCESS(process, job))
        if ((status = write_process(&exporter, job, clock, process, err)) < 0 || ferror(out))
            break;
    if (status == 0)
        fputs("\n]}\n", out);
    intern_free(&exporter.pids.taken);
    return status;
}
