#include "store/spool.h"

#include "base/cleanup.h"
#include "base/intern.h"
#include "base/text.h"
#include "store/convert.h"
#include "store/demangle.h"
#include "store/manifest_file.h"
#include "store/segments.h"
#include "store/spool_folder.h"

#include <fcntl.h>
#include <pthread.h>
#include <string.h>

#define BUFFER_ROWS 2048
#define MAX_NAME_BYTES 65536

struct table_buffer {
    struct segments segments;
    char *rows;
    size_t count;
    int64_t offered; /* what the profile then lacks of these counts as dropped */
};

struct spool_stream {
    const struct spool *spool;
    size_t process;
    struct intern_table names;
    size_t names_written;
    struct intern_table mangled_names;
    LIST(uint32_t) name_of_mangled;
    struct table_buffer buffers[FIRST_SUMMARY_TABLE];
    int failure; /* the errno of the first failed write */
};

struct spool {
    struct spool_folder folder;
    pthread_mutex_t lock;                /* of `streams` and the manifest's file */
    LIST(struct spool_stream *) streams; /* by process; NULL for one that has none */
};

/* Leaves the counts and the failure, which spool_finish needs. */
static void release_memory(struct spool_stream *stream) {
    for (size_t table = 0; table < COUNT_OF(stream->buffers); table++) {
        free(stream->buffers[table].rows);
        stream->buffers[table].rows = NULL;
    }
    intern_free(&stream->names);
    intern_free(&stream->mangled_names);
    free(stream->name_of_mangled.items);
    stream->names = stream->mangled_names = (struct intern_table){0};
    stream->names_written = 0;
    memset(&stream->name_of_mangled, 0, sizeof stream->name_of_mangled);
}

static void stream_free(struct spool_stream *stream) {
    if (stream)
        release_memory(stream);
    free(stream);
}

static void spool_free(struct spool *spool) {
    LIST_EACH (stream, &spool->streams)
        stream_free(*stream);
    free(spool->streams.items);
    spool_folder_close(&spool->folder);
    pthread_mutex_destroy(&spool->lock);
    free(spool);
}

struct spool *spool_create(const char *profile_path, struct error *err) {
    struct spool *spool = must_calloc(1, sizeof *spool);
    pthread_mutex_init(&spool->lock, NULL);
    if (spool_folder_claim(&spool->folder, profile_path, err) < 0) {
        spool_free(spool);
        return NULL;
    }
    if (spool_save_manifest(spool, &(struct manifest){0}, err) < 0) {
        spool_discard(spool);
        return NULL;
    }
    return spool;
}

static bool is_out_of_space(int number) {
    return number == ENOSPC || number == EDQUOT;
}

static int write_error(const struct spool *spool, int number, struct error *err) {
    const char *advice = "";
    if (is_out_of_space(number))
        advice = "; free some space there, or record to another disk with -o";
    else if (number == EMFILE)
        advice = "; raise the limit with `ulimit -n`, or record fewer processes";
    error_set(err, "cannot write to %s: %s%s", spool->folder.path, strerror(number), advice);
    err->number = number;
    return -1;
}

int spool_save_manifest(struct spool *spool, const struct manifest *manifest, struct error *err) {
    pthread_mutex_lock(&spool->lock);
    int status = manifest_save(spool->folder.fd, manifest, PROFILE_RECORDING, err);
    pthread_mutex_unlock(&spool->lock);
    return status < 0 ? write_error(spool, err->number, err) : 0;
}

struct spool_stream *spool_open_stream(struct spool *spool, size_t process_index, struct error *err) {
    struct spool_stream *stream = NULL;
    pthread_mutex_lock(&spool->lock);
    while (spool->streams.count <= process_index)
        *LIST_APPEND(&spool->streams) = NULL;
    if (!spool->streams.items[process_index]) {
        stream = spool->streams.items[process_index] = must_calloc(1, sizeof *stream);
        stream->spool = spool;
        stream->process = process_index;
        for (enum table_id table = 0; table < FIRST_SUMMARY_TABLE; table++)
            stream->buffers[table].segments =
                (struct segments){.dir_fd = spool->folder.fd, .process = process_index, .table = table};
    }
    pthread_mutex_unlock(&spool->lock);
    if (!stream)
        error_set(err, "process %zu of %s has a stream already; use that one", process_index,
                  spool->folder.path);
    return stream;
}

static uint32_t add_name(struct spool_stream *stream, const char *text) {
    size_t length = strnlen(text, MAX_NAME_BYTES);
    uint32_t id = intern_find(&stream->names, text, length);
    if (id)
        return id;
    AUTO_FREE char *bounded = must_format("%.*s", (int)length, text);
    AUTO_FREE char *valid = text_valid_utf8(bounded);
    return intern_add(&stream->names, valid, strlen(valid), NULL);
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

static int write_names(struct spool_stream *stream) {
    size_t size = 0, count = stream->names.keys.count;
    for (size_t i = stream->names_written; i < count; i++)
        size += stream->names.keys.items[i].size + 1;
    if (!size)
        return 0;
    AUTO_FREE char *texts = must_resize(NULL, size, 1);
    for (char *end = texts; stream->names_written < count;)
        end = stpcpy(end, intern_key(&stream->names, ++stream->names_written)) + 1;
    return folder_write(stream->spool->folder.fd, segments_names_path(stream->process).text, O_APPEND, texts,
                        size);
}

/* In the order of the tables, so that whenever the recorder dies, no row refers to one that is missing. */
static void write_buffers(struct spool_stream *stream) {
    if (!stream->failure && write_names(stream) < 0)
        stream->failure = errno;
    for (size_t table = 0; table < COUNT_OF(stream->buffers); table++) {
        struct table_buffer *buffer = &stream->buffers[table];
        if (!stream->failure && segments_append(&buffer->segments, buffer->rows, buffer->count) < 0)
            stream->failure = errno;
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
        write_buffers(stream);
}

void spool_add_gpu_event(struct spool_stream *stream, const struct gpu_event_row *row) {
    stream->buffers[TABLE_GPU_EVENTS].offered++;
    if (row_times_are_valid(row->start_ns, row->end_ns))
        add_row(stream, TABLE_GPU_EVENTS, row, sizeof *row);
}

void spool_add_api_call(struct spool_stream *stream, const struct api_call_row *row) {
    stream->buffers[TABLE_API_CALLS].offered++;
    if (row_times_are_valid(row->start_ns, row->end_ns))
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
    write_buffers(stream);
    return stream->failure ? write_error(stream->spool, stream->failure, err) : 0;
}

void spool_close_stream(struct spool_stream *stream) {
    if (!stream)
        return;
    write_buffers(stream);
    release_memory(stream);
}

/* Counts from the files, since a write that failed may have stored some of its rows. */
static int count_events(struct spool_stream *stream, struct process_info *process, struct error *err) {
    for (enum table_id table = 0; table < FIRST_SUMMARY_TABLE; table++) {
        struct table_buffer *buffer = &stream->buffers[table];
        if (!schema[table].source)
            continue;
        struct source_info *source = process_find_source(process, schema[table].source);
        if (!source && !buffer->offered)
            continue;
        if (!source) {
            source = LIST_APPEND(&process->sources);
            *source = (struct source_info){.name = must_strdup(schema[table].source), .state = SOURCE_ON};
        }
        bool damaged = false;
        if (segments_find(&buffer->segments, &damaged, err) < 0)
            return -1;
        source->events = (int64_t)buffer->segments.end_row;
        source->dropped += buffer->offered - source->events;
    }
    return 0;
}

static int close_streams(struct spool *spool, struct manifest *manifest, struct error *err) {
    int failure = 0;
    for (size_t i = 0; i < spool->streams.count; i++) {
        struct spool_stream **stream = &spool->streams.items[i];
        if (!*stream)
            continue;
        while (i >= manifest->processes.count)
            *LIST_APPEND(&manifest->processes) =
                (struct process_info){.pid = UNKNOWN_NUMBER, .rank = UNKNOWN_NUMBER};
        write_buffers(*stream);
        failure = failure ? failure : (*stream)->failure;
        if (count_events(*stream, &manifest->processes.items[i], err) < 0)
            return -1;
        stream_free(*stream);
        *stream = NULL;
    }
    if (failure)
        *LIST_APPEND(&manifest->warnings) = must_format(
            "writing the capture failed (%s), so later events "
            "count as dropped%s",
            strerror(failure), is_out_of_space(failure) ? "; record to a disk with more room" : "");
    return 0;
}

static int finish(struct spool *spool, struct manifest *manifest, struct error *err) {
    const struct spool_folder *folder = &spool->folder;
    int status = close_streams(spool, manifest, err);
    spool_folder_release_reserve(folder);
    if (status < 0 || manifest_save(folder->fd, manifest, PROFILE_CONVERTING, err) < 0 ||
        convert_spool(folder->fd, folder->path, manifest, err) < 0 ||
        manifest_save(folder->fd, manifest, PROFILE_COMPLETE, err) < 0)
        return error_set(
            err,
            "cannot finish the profile: %s; the capture is kept in %s, and `gputap report` reads "
            "it there",
            err->message, folder->path);
    return spool_folder_publish(folder, err);
}

int spool_finish(struct spool *spool, struct manifest *manifest, struct error *err) {
    int status = finish(spool, manifest, err);
    spool_free(spool);
    return status;
}

void spool_discard(struct spool *spool) {
    spool_folder_remove(&spool->folder);
    spool_free(spool);
}
