#include "store/spool.h"

#include "base/cleanup.h"
#include "base/intern.h"
#include "base/text.h"
#include "store/convert.h"
#include "store/demangle.h"
#include "store/profile_internal.h"
#include "store/segments.h"
#include "store/spool_folder.h"

#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/param.h>

#define BUFFER_ROWS 2048
/* Arguments are remembered, to store equal ones once, until they take this much. */
#define MAX_RECENT_TEXT_BYTES (8 << 20)

struct table_buffer {
    struct segments segments;
    char *rows;
    size_t count;
    int64_t offered; /* what the profile then lacks of these counts as dropped */
};

struct text_buffer {
    struct intern_table texts;
    size_t written;
    uint32_t forgotten; /* texts that were written and are no longer in the table */
};

struct spool_stream {
    const struct spool *spool;
    size_t process;
    struct text_buffer names, args;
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
    intern_free(&stream->names.texts);
    intern_free(&stream->args.texts);
    intern_free(&stream->mangled_names);
    free(stream->name_of_mangled.items);
    stream->names.written = stream->args.written = 0;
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

static uint32_t add_text(struct text_buffer *buffer, const char *text, size_t size) {
    uint32_t id = intern_find(&buffer->texts, text, size);
    if (id)
        return id;
    AUTO_FREE char *bounded = must_calloc(size + 1, 1);
    for (size_t i = 0; i < size; i++)
        bounded[i] = (char)(text[i] ? text[i] : 0xff); /* a NUL ends up as U+FFFD */
    AUTO_FREE char *valid = text_valid_utf8(bounded);
    return intern_add(&buffer->texts, valid, strlen(valid), NULL);
}

uint32_t spool_intern_bytes(struct spool_stream *stream, const char *text, size_t size) {
    return add_text(&stream->names, text, MIN(size, MAX_NAME_BYTES));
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

/* In the order of the tables, so that whenever the recorder dies, no row refers to one that is missing. */
static void write_buffers(struct spool_stream *stream) {
    if (!stream->failure && (write_texts(stream, &stream->names, TABLE_NAMES) < 0 ||
                             write_texts(stream, &stream->args, TABLE_ARGS) < 0))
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

static void forget_if_full(struct spool_stream *stream, struct text_buffer *buffer) {
    if (buffer->texts.bytes_used <= MAX_RECENT_TEXT_BYTES)
        return;
    write_buffers(stream);
    buffer->forgotten += buffer->texts.keys.count;
    buffer->written = 0;
    intern_free(&buffer->texts);
}

uint32_t spool_add_args(struct spool_stream *stream, const char *json, size_t size) {
    forget_if_full(stream, &stream->args);
    return stream->args.forgotten + add_text(&stream->args, json, size);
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

struct ranked_stream {
    struct process_info process;
    struct spool_stream *stream;
};

static int compare_ranks(const void *left, const void *right) {
    const struct ranked_stream *a = left, *b = right;
    uint64_t a_rank = a->process.rank, b_rank = b->process.rank; /* so that an unknown one is last */
    if (a_rank != b_rank)
        return a_rank < b_rank ? -1 : 1;
    return compare_numbers((int64_t)a->stream->process, (int64_t)b->stream->process);
}

/* A process without rows has no folder. */
static int move_stream(const struct spool *spool, struct spool_stream *stream, size_t process) {
    int status = folder_move(spool->folder.fd, folder_path(SPOOL_FOLDER "/%zu", stream->process).text,
                             folder_path(SPOOL_FOLDER "/%zu", process).text);
    stream->process = process;
    for (size_t table = 0; table < COUNT_OF(stream->buffers); table++)
        stream->buffers[table].segments.process = process;
    return status < 0 && errno != ENOENT ? -1 : 0;
}

int spool_sort_by_rank(struct spool *spool, struct manifest *manifest, struct error *err) {
    size_t count = manifest->processes.count;
    AUTO_FREE struct ranked_stream *ranked = must_calloc(count, sizeof *ranked);
    for (size_t i = 0; i < count; i++)
        ranked[i] = (struct ranked_stream){manifest->processes.items[i], spool->streams.items[i]};
    rows_sort(ranked, count, sizeof *ranked, compare_ranks);
    int status = 0;
    for (size_t i = 0; i < count; i++) {
        manifest->processes.items[i] = ranked[i].process;
        spool->streams.items[i] = ranked[i].stream;
        if (ranked[i].stream->process != i)
            status |= move_stream(spool, ranked[i].stream, count + i);
    }
    for (size_t i = 0; i < count; i++)
        if (ranked[i].stream->process != i)
            status |= move_stream(spool, ranked[i].stream, i);
    return status < 0 ? write_error(spool, errno, err) : 0;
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

struct profile *spool_read_back(struct spool *spool, struct manifest *manifest, struct error *err) {
    const struct spool_folder *folder = &spool->folder;
    struct profile *profile = NULL;
    if (close_streams(spool, manifest, err) == 0)
        profile = profile_open_spool(fcntl(folder->fd, F_DUPFD_CLOEXEC, 0), folder->path, manifest, err);
    spool_free(spool);
    return profile;
}

void spool_discard(struct spool *spool) {
    spool_folder_remove(&spool->folder);
    spool_free(spool);
}
