#include "store/spool_internal.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "store/demangle.h"
#include "store/regroup.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>

#define BUFFER_ROWS 2048
/* Arguments are remembered, to store equal ones once, until they take this much. */
#define MAX_RECENT_TEXT_BYTES (8 << 20)

/* Leaves the counts and the failure, which spool_finish needs. */
static void release_memory(struct spool_stream *stream) {
    for (size_t table = 0; table < COUNT_OF(stream->buffers); table++) {
        free(stream->buffers[table].rows);
        stream->buffers[table].rows = NULL;
    }
    intern_free(&stream->names.texts);
    intern_free(&stream->args.texts);
    intern_free(&stream->mangled_names);
    free(stream->name_of_mangled.items);
    stream->names.written = stream->args.written = 0;
    memset(&stream->name_of_mangled, 0, sizeof stream->name_of_mangled);
}

void stream_free(struct spool_stream *stream) {
    if (!stream)
        return;
    release_memory(stream);
    for (size_t table = 0; table < COUNT_OF(stream->buffers); table++)
        free(stream->buffers[table].written.blocks.items);
    free(stream);
}

static uint32_t add_text(struct text_buffer *buffer, const char *text, size_t size,
                         const struct secrets *secrets) {
    uint32_t id = intern_find(&buffer->texts, text, size);
    if (id)
        return id;
    AUTO_FREE char *bounded = must_calloc(size + 1, 1);
    for (size_t i = 0; i < size; i++)
        bounded[i] = (char)(text[i] ? text[i] : 0xff); /* a NUL ends up as U+FFFD */
    AUTO_FREE char *hidden = secrets ? secrets_hide(secrets, bounded) : NULL;
    AUTO_FREE char *valid = text_valid_utf8(hidden ? hidden : bounded);
    return intern_add(&buffer->texts, valid, strlen(valid), NULL);
}

void spool_hide_secrets(struct spool_stream *stream, const struct secrets *secrets) {
    stream->secrets = secrets;
}

uint32_t spool_intern_bytes(struct spool_stream *stream, const char *text, size_t size) {
    return add_text(&stream->names, text, MIN(size, MAX_NAME_BYTES), stream->secrets);
}

const char *spool_name_text(const struct spool_stream *stream, uint32_t name) {
    return name ? intern_key(&stream->names.texts, name) : "";
}

static uint32_t add_name(struct spool_stream *stream, const char *text) {
    return spool_intern_bytes(stream, text, strnlen(text, MAX_NAME_BYTES));
}

uint32_t spool_intern_plain(struct spool_stream *stream, const char *text) {
    return text ? add_name(stream, text) : 0;
}

uint32_t spool_intern(struct spool_stream *stream, const char *text) {
    if (!text)
        return 0;
    /* The demangler would also take a plain "f" or "i" for the name of a type. */
    if (strncmp(text, "_Z", 2) != 0)
        return add_name(stream, text);
    bool is_new;
    uint32_t mangled = intern_add(&stream->mangled_names, text, strlen(text), &is_new);
    if (is_new) {
        AUTO_FREE char *demangled = demangle(text);
        *LIST_APPEND(&stream->name_of_mangled) = add_name(stream, demangled ? demangled : text);
    }
    return stream->name_of_mangled.items[mangled - 1];
}

static int write_texts(struct spool_stream *stream, struct text_buffer *buffer, enum table_id table) {
    size_t size = 0, count = buffer->texts.keys.count;
    for (size_t i = buffer->written; i < count; i++)
        size += buffer->texts.keys.items[i].size + 1;
    if (!size)
        return 0;
    AUTO_FREE char *texts = must_resize(NULL, size, 1);
    char *end = texts;
    while (buffer->written < count)
        end = stpcpy(end, intern_key(&buffer->texts, ++buffer->written)) + 1;
    return folder_write(stream->spool->folder.fd, segments_texts_path(stream->process, table).text, O_APPEND,
                        texts, end - texts);
}

static void forget_texts(struct text_buffer *buffer) {
    buffer->forgotten += buffer->texts.keys.count;
    buffer->written = 0;
    intern_free(&buffer->texts);
}

struct spool_stream *spool_open_tap(row_taker *take, void *context) {
    struct spool_stream *stream = must_calloc(1, sizeof *stream);
    stream->take = take;
    stream->context = context;
    return stream;
}

void spool_free_tap(struct spool_stream *stream) {
    stream_free(stream);
}

static void hand_over_texts(struct spool_stream *stream, struct text_buffer *buffer, enum table_id table) {
    while (buffer->written < buffer->texts.keys.count) {
        uint32_t id = ++buffer->written;
        stream->take(stream->context, table,
                     &(struct name_row){buffer->forgotten + id, (char *)intern_key(&buffer->texts, id)});
    }
}

static void hand_over(struct spool_stream *stream) {
    hand_over_texts(stream, &stream->names, TABLE_NAMES);
    hand_over_texts(stream, &stream->args, TABLE_ARGS);
    forget_texts(&stream->args);
    for (size_t table = 0; table < COUNT_OF(stream->buffers); table++) {
        struct table_buffer *buffer = &stream->buffers[table];
        for (size_t i = 0; i < buffer->count; i++)
            stream->take(stream->context, table, buffer->rows + i * schema[table].row_size);
        buffer->count = 0;
    }
}

/* In the order of the tables, so that whenever the recorder dies, no row refers to one that is missing. */
void stream_write(struct spool_stream *stream) {
    if (stream->take) {
        hand_over(stream);
        return;
    }
    if (!stream->failure && (write_texts(stream, &stream->names, TABLE_NAMES) < 0 ||
                             write_texts(stream, &stream->args, TABLE_ARGS) < 0))
        stream->failure = errno;
    for (size_t table = 0; table < COUNT_OF(stream->buffers); table++) {
        struct table_buffer *buffer = &stream->buffers[table];
        uint64_t first_row = buffer->written.segments.end_row;
        if (!stream->failure && segments_append(&buffer->written.segments, buffer->rows, buffer->count) < 0)
            stream->failure = errno;
        if (!stream->failure)
            sorter_index_add(&buffer->written, first_row, buffer->rows, buffer->count);
        buffer->count = 0;
    }
}

static inline void add_row(struct spool_stream *stream, enum table_id table, const void *row,
                           size_t row_size) {
    struct table_buffer *buffer = &stream->buffers[table];
    if (!buffer->rows)
        buffer->rows = must_resize(NULL, BUFFER_ROWS, row_size);
    memcpy(buffer->rows + buffer->count * row_size, row, row_size);
    if (++buffer->count == BUFFER_ROWS)
        stream_write(stream);
}

static void forget_if_full(struct spool_stream *stream, struct text_buffer *buffer) {
    if (buffer->texts.bytes_used <= MAX_RECENT_TEXT_BYTES)
        return;
    stream_write(stream);
    forget_texts(buffer);
}

uint32_t spool_add_args(struct spool_stream *stream, const char *json, size_t size) {
    forget_if_full(stream, &stream->args);
    return stream->args.forgotten + add_text(&stream->args, json, size, NULL);
}

uint32_t spool_append_text(struct spool_stream *stream, enum table_id table, const char *text) {
    struct text_buffer *buffer = table == TABLE_NAMES ? &stream->names : &stream->args;
    forget_if_full(stream, buffer);
    /* The id behind the text's NUL makes the key unique, and is not written. */
    uint32_t id = buffer->forgotten + buffer->texts.keys.count + 1;
    size_t size = strlen(text) + 1;
    AUTO_FREE char *key = must_resize(NULL, size + sizeof id, 1);
    memcpy(mempcpy(key, text, size), &id, sizeof id);
    intern_add(&buffer->texts, key, size + sizeof id, NULL);
    return id;
}

void spool_add_row(struct spool_stream *stream, enum table_id table, const void *row) {
    stream->buffers[table].offered++;
    add_row(stream, table, row, schema[table].row_size);
}

/* A driver gives the time 0 to work whose time it lost. */
static bool driver_times_are_valid(int64_t start_ns, int64_t end_ns) {
    return start_ns != 0 && row_times_are_valid(start_ns, end_ns);
}

void spool_add_gpu_event(struct spool_stream *stream, const struct gpu_event_row *row) {
    stream->buffers[TABLE_GPU_EVENTS].offered++;
    if (driver_times_are_valid(row->start_ns, row->end_ns))
        add_row(stream, TABLE_GPU_EVENTS, row, sizeof *row);
}

void spool_add_api_call(struct spool_stream *stream, const struct api_call_row *row) {
    stream->buffers[TABLE_API_CALLS].offered++;
    if (driver_times_are_valid(row->start_ns, row->end_ns))
        add_row(stream, TABLE_API_CALLS, row, sizeof *row);
}

void spool_add_python_stack(struct spool_stream *stream, const struct python_stack_row *row) {
    add_row(stream, TABLE_PYTHON_STACKS, row, sizeof *row);
}

void spool_add_python_sample(struct spool_stream *stream, const struct python_sample_row *row) {
    stream->buffers[TABLE_PYTHON_SAMPLES].offered++;
    add_row(stream, TABLE_PYTHON_SAMPLES, row, sizeof *row);
}

void spool_add_thread(struct spool_stream *stream, const struct thread_row *row) {
    add_row(stream, TABLE_THREADS, row, sizeof *row);
}

int spool_flush(struct spool_stream *stream, struct error *err) {
    stream_write(stream);
    return stream->failure ? spool_write_error(stream->spool, stream->failure, err) : 0;
}

void spool_close_stream(struct spool_stream *stream) {
    if (!stream)
        return;
    stream_write(stream);
    release_memory(stream);
}

int spool_close_import(struct spool_stream *stream, struct error *err) {
    spool_close_stream(stream);
    if (spool_flush(stream, err) < 0)
        return -1;
    for (size_t table = 0; table < COUNT_OF(stream->buffers); table++) {
        sorter_index_finish(&stream->buffers[table].written);
        if (regroup_if_scattered(&stream->buffers[table].written, err) < 0)
            return -1;
    }
    return 0;
}
