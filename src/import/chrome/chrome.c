/* Chrome's trace event format: an object with "traceEvents", a bare array of events, or an event a line. */

#include "import/chrome/chrome.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "base/units.h"
#include "import/chrome/event.h"
#include "import/chrome/header.h"
#include "import/chrome/pipeline.h"

#include <string.h>
#include <sys/param.h>

/* Small enough to stay in a core's cache from the read to the last use. */
#define CHUNK_BYTES (256 << 10)
/* How far it looks to tell an event from a whole trace. */
#define LOOK_BYTES 4096
#define EVENTS_KEY "\"traceEvents\""
#define PHASE_KEY "\"ph\""

struct reading {
    struct import *import;
    struct json_reader reader;
    struct trace trace;   /* it has no sink until there is proof of a trace */
    struct header header; /* of that trace */
    int64_t serial_until; /* the byte up to which the pipeline has given back what it read */
    bool has_events, mixes_processes, expects_paths;
    struct json_fault strangers, later_traces;
};

static bool recognises(const char *head, size_t size) {
    const char *first = head + strspn(head, "\xef\xbb\xbf \t\r\n");
    return *first == '{' || *first == '[' || memmem(head, size, EVENTS_KEY, strlen(EVENTS_KEY)) ||
           memmem(head, size, PHASE_KEY ":", strlen(PHASE_KEY ":"));
}

static bool start_process(struct reading *reading) {
    struct json_window *window = &reading->reader.window;
    if (!reading->trace.sink && !window->failed &&
        !(reading->trace.sink = import_add_process(reading->import, window->err)))
        window_fail(window);
    return reading->trace.sink;
}

static void finish_process(struct reading *reading) {
    if (reading->trace.sink) {
        header_apply(&reading->header, reading->trace.sink);
        trace_finish(&reading->trace, reading->import);
    }
    header_free(&reading->header);
}

static void count(struct json_fault *fault, struct json_place place) {
    if (!fault->count++)
        fault->first = place;
}

static bool is_event(struct json_text text) {
    struct event event;
    event_parse(text, &event);
    return event.phase &&
           (event.phase == 'M' || event.variables[VARIABLE_TS].size || event.fields[FIELD_NAME].size);
}

static enum trace_result add_text(struct reading *reading, struct json_text text, bool is_mended) {
    if (!text.size)
        return TRACE_EMPTY_OBJECT;
    if (!reading->trace.sink && (!is_event(text) || !start_process(reading)))
        return TRACE_NO_EVENT;
    enum trace_result result = trace_add_text(&reading->trace, text, is_mended);
    reading->has_events |= result == TRACE_ADDED;
    return result;
}

static void read_new_event(struct reading *reading) {
    struct json_reader *reader = &reading->reader;
    struct json_place place =
        reading->strangers.count ? reading->strangers.first : window_place(&reader->window, 0);
    struct json_text text = json_reader_take_with_paths(reader);
    if (add_text(reading, text, text.at == reader->mended.bytes) == TRACE_NO_EVENT)
        count(&reading->strangers, place);
}

static bool read_known_event(struct reading *reading) {
    struct json_reader *reader = &reading->reader;
    struct json_window *window = &reader->window;
    if (!reading->trace.sink || reader->is_unopened)
        return false;
    /* The first raw backslash changes how known events read. */
    reading->trace.generation += reading->expects_paths != json_reader_expects_paths(reader);
    reading->expects_paths = json_reader_expects_paths(reader);
    if (!window->ended && window->bytes_before + (int64_t)window->at >= reading->serial_until) {
        pipeline_run(reader, &reading->trace);
        reading->serial_until = window->bytes_before + (int64_t)window->held.size;
    }
    struct skim skim;
    const char *at = window_bytes(window);
    if (!skim_event(at, at + window_size(window), &skim))
        return false;
    const char *next = json_skip_space(at + skim.size);
    if (!json_starts_plain_object(json_skip_space(next + (*next == ','))) ||
        !trace_add_skim(&reading->trace, &skim))
        return false;
    json_reader_consume(reader, skim.size);
    return true;
}

/* Whether the object that the reader stands at holds a trace, and is no event. */
static bool is_document(struct reading *reading) {
    static const char *const first_keys[] = {
        EVENTS_KEY,      "\"schemaVersion\"",  "\"deviceProperties\"", "\"displayTimeUnit\"",
        "\"otherData\"", "\"distributedInfo\""};
    struct json_window *window = &reading->reader.window;
    window_fill(window, LOOK_BYTES);
    const char *at = window_bytes(window), *key = json_skip_space(at + 1);
    size_t size = MIN(window_size(window), LOOK_BYTES);
    for (size_t i = 0; i < COUNT_OF(first_keys) && key - at < LOOK_BYTES / 2; i++)
        if (text_starts_with(key, first_keys[i]))
            return true;
    if (reading->reader.depth)
        return false;
    const char *phase = memmem(at, size, PHASE_KEY, strlen(PHASE_KEY));
    return memmem(at, phase ? (size_t)(phase - at) : size, EVENTS_KEY, strlen(EVENTS_KEY)) ||
           (!phase && !reading->has_events);
}

/* Reads to the end of the container that the reader is in. It stops early, and returns false, at a trace. */
static bool read_events(struct reading *reading) {
    struct json_reader *reader = &reading->reader;
    do {
        enum json_kind kind = json_reader_kind(reader);
        if (kind == JSON_KIND_ARRAY) {
            if (json_reader_enter(reader) && !read_events(reading))
                return false;
        } else if (kind == JSON_KIND_OBJECT && !read_known_event(reading)) {
            if (is_document(reading))
                return false;
            read_new_event(reading);
        }
    } while (json_reader_next_record(reader));
    return true;
}

static void join_header(struct reading *reading, struct header *header) {
    reading->mixes_processes |= header_differs(&reading->header, header);
    header_merge(&reading->header, header);
}

/* Traces that follow each other in one file are one process, unless their headers say otherwise. */
static void start_events(struct reading *reading, struct header *header) {
    if (reading->trace.sink)
        count(&reading->later_traces, window_place(&reading->reader.window, 0));
    if (header_differs(&reading->header, header))
        finish_process(reading);
    join_header(reading, header);
    start_process(reading);
}

/* Of an array whose key is damaged, or is another than "traceEvents". */
static bool starts_with_event(struct json_window *window) {
    window_fill(window, LOOK_BYTES);
    const char *at = window_bytes(window), *brace = json_skip_space(at + 1);
    const char *key = *brace == '{' ? json_skip_space(brace + 1) : brace;
    return key > brace && key - at < LOOK_BYTES / 2 && text_starts_with(key, PHASE_KEY);
}

/* Objects are searched too: a trace may be wrapped in one, or lie behind one that lacks its brace. It returns
 * false like read_events. */
static bool read_members(struct reading *reading, struct header *header) {
    struct json_reader *reader = &reading->reader;
    for (struct json_text key; json_reader_next(reader, &key);) {
        enum json_kind kind = json_reader_kind(reader);
        if (kind >= JSON_KIND_ARRAY && json_text_is(key, "traceEvents")) {
            start_events(reading, header);
            if (kind == JSON_KIND_OBJECT)
                read_new_event(reading);
            else if (json_reader_enter(reader) && !read_events(reading))
                return false;
        } else if (kind == JSON_KIND_ARRAY && !reading->trace.sink && starts_with_event(&reader->window)) {
            if (json_reader_enter(reader) && !read_events(reading))
                return false;
        } else if (reader->depth == 1) {
            header_read_member(header, key, reader);
        }
        if (json_reader_kind(reader) == JSON_KIND_OBJECT && json_reader_enter(reader) &&
            !read_members(reading, header))
            return false;
    }
    return true;
}

static void read_document(struct reading *reading) {
    struct header header = {0};
    json_reader_leave_all(&reading->reader);
    json_reader_enter(&reading->reader);
    read_members(reading, &header);
    join_header(reading, &header);
}

static void warn(const struct reading *reading) {
    AUTO_FREE char *stranger = json_place_text(reading->strangers.first);
    AUTO_FREE char *later = json_place_text(reading->later_traces.first);
    int64_t strangers = reading->strangers.count;
    if (strangers)
        import_warn(reading->import, "left out %s object%s with no valid phase (\"ph\"), first at %s",
                    units_count(strangers).text, strangers == 1 ? "" : "s", stranger);
    if (reading->later_traces.count)
        import_warn(
            reading->import, "holds %s concatenated traces, the second at %s; %s",
            units_count(reading->later_traces.count + 1).text, later,
            reading->mixes_processes
                ? "some of different ranks or clocks are mixed in one process, so save each to its own file"
                : "those of one rank, host and clock are read as one process");
}

static int refuse(const struct json_reader *reader, struct error *err) {
    if (reader->faults[JSON_DAMAGE_TRUNCATED].count || reader->faults[JSON_DAMAGE_CUT_ENTRY].count)
        return error_set(err,
                         "it is JSON that is truncated before any trace event; copy the file again, or let "
                         "its writer finish");
    return error_set(
        err, "it is not a trace: it begins like JSON, but has no \"traceEvents\" and no array of "
             "events; name a file that a profiler wrote, as with torch.profiler's export_chrome_trace()");
}

int chrome_read(struct import *import, struct json_source source, struct error *err) {
    struct reading reading = {.import = import};
    source.record_keys = event_keys;
    json_reader_open_source(&reading.reader, source, err);
    while (!read_events(&reading))
        read_document(&reading);
    bool is_trace = reading.trace.sink;
    int status = json_reader_close(&reading.reader, is_trace ? import : NULL);
    if (status == 0 && is_trace)
        warn(&reading);
    finish_process(&reading);
    return status == 0 && !is_trace ? refuse(&reading.reader, err) : status;
}

static int read_input(struct import *import, struct input *input, struct error *err) {
    return chrome_read(import, (struct json_source){json_read_input, input, CHUNK_BYTES, NULL}, err);
}

const struct importer chrome_importer = {"chrome", recognises, read_input};
