#include "digest_sink.h"

#include "base/hash.h"
#include "import/json/scan.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static void digest(struct sink *sink, const void *bytes, size_t size) {
    uint64_t both[] = {sink->digest, hash_bytes(bytes, size)};
    sink->digest = hash_bytes(both, sizeof both);
}

uint64_t digest_finish(struct import *import) {
    struct sink *sink = &import->sink;
    int64_t numbers[] = {sink->process.pid, sink->process.rank, sink->process.clock_offset_ns};
    digest(sink, numbers, sizeof numbers);
    intern_free(&sink->texts);
    free(sink->process.host);
    free(sink->device.name);
    return sink->digest;
}

struct sink *import_add_process(struct import *import, struct error *err) {
    (void)err;
    digest(&import->sink, "", 1);
    return &import->sink;
}

void import_warn(struct import *import, const char *format, ...) {
    va_list values;
    va_start(values, format);
    char *text;
    int size = vasprintf(&text, format, values);
    va_end(values);
    digest(&import->sink, text, size);
    free(text);
    import->warnings++;
}

ssize_t input_read(struct input *input, void *buffer, size_t size, struct error *err) {
    (void)input, (void)buffer, (void)size, (void)err;
    abort();
}

struct process_info *sink_process(struct sink *sink) {
    return &sink->process;
}

struct device_info *sink_device(struct sink *sink, uint32_t id) {
    digest(sink, &id, sizeof id);
    return &sink->device;
}

uint32_t sink_name(struct sink *sink, const char *text, size_t size) {
    bool is_new;
    uint32_t id = intern_add(&sink->texts, text, size, &is_new);
    if (is_new)
        digest(sink, text, size);
    return id;
}

uint32_t sink_text(struct sink *sink, const char *text) {
    return text ? sink_name(sink, text, strlen(text)) : 0;
}

const char *sink_name_text(const struct sink *sink, uint32_t name) {
    return name ? intern_key(&sink->texts, name) : "";
}

uint32_t sink_args(struct sink *sink, const char *json, size_t size) {
    char *padded = memcpy(must_calloc(size + 1 + JSON_PADDING, 1), json, size);
    if (*padded != '{' || json_scan_value(padded, JSON_MAX_DEPTH) != padded + size)
        abort();
    free(padded);
    return sink_name(sink, json, size);
}

uint32_t sink_frame(struct sink *sink, struct python_stack_row frame) {
    return sink_name(sink, (const char *)&frame, sizeof frame);
}

uint32_t sink_collective(struct sink *sink, struct collective_spec_row spec) {
    return sink_name(sink, (const char *)&spec, sizeof spec);
}

uint32_t sink_thread(struct sink *sink, uint32_t file_pid, uint32_t file_tid) {
    uint32_t key[] = {file_pid, file_tid};
    return sink_name(sink, (const char *)key, sizeof key);
}

void sink_name_thread(struct sink *sink, uint32_t file_pid, uint32_t file_tid, uint32_t name) {
    uint32_t key[] = {file_pid, file_tid, name};
    digest(sink, key, sizeof key);
}

void sink_name_pid(struct sink *sink, uint32_t file_pid, uint32_t name) {
    sink_name_thread(sink, file_pid, 0, name);
}

void sink_lost_time(struct sink *sink, enum table_id table, uint32_t name) {
    sink_name_thread(sink, UINT32_MAX, table, name);
}

void sink_gpu_event(struct sink *sink, const struct gpu_event_row *row) {
    sink->gpu_events++;
    digest(sink, row, sizeof *row);
}

#define DIGEST_ROWS(function, type)                            \
    void function(struct sink *sink, const struct type *row) { \
        digest(sink, row, sizeof *row);                        \
    }

DIGEST_ROWS(sink_api_call, api_call_row)
DIGEST_ROWS(sink_span, span_row)
DIGEST_ROWS(sink_counter, counter_row)
DIGEST_ROWS(sink_flow, flow_row)
DIGEST_ROWS(sink_memory_event, memory_event_row)
