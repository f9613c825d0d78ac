#include "store/convert.h"

#include "base/cleanup.h"
#include "base/cores.h"
#include "base/text.h"
#include "store/cursor.h"
#include "store/parquet_writer.h"
#include "store/profile_internal.h"
#include "store/summary/summary.h"
#include "store/zoom/draft.h"

#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <string.h>
#include <sys/param.h>
#include <sys/statvfs.h>

#define PART_ROWS 262144
#define PART_TEXT_BYTES (16 << 20)
#define TEXT_OVERHEAD_BYTES 64
/* Each takes about 70 MiB, so this bounds the recorder's memory on a host of any size. */
#define MAX_WORKERS 4
/* With less free space than this and a share of the spool, one worker does all, and each part frees the room
 * for the next. */
#define ROOMY_BYTES (128 << 20)
#define ROOMY_SPOOL_DIVISOR 4

/* Turning one table of one process into part files. Several workers may share it. */
struct table_job {
    size_t process;
    enum table_id table;
    const struct sorter_index *index;
    pthread_mutex_t sort_lock; /* of the next three */
    struct sort_key position;
    uint64_t rows_taken;
    size_t parts_taken;
    struct segments unconverted;
};

struct conversion {
    struct profile *profile;
    struct manifest *manifest;
    pthread_mutex_t lock; /* of all below, each job's `unconverted`, and the manifest's `tables` */
    pthread_cond_t part_published;
    size_t next_index, next_summary, next_job;
    bool *summarised;          /* by process. Until then its spool files stay. */
    struct zoom_draft **zooms; /* by process; NULL for one that gets no zoom tables */
    LIST(struct table_job) jobs;
    bool failed;
    struct error err;
};

struct worker {
    struct conversion *conversion;
    pthread_t thread;
    struct folder_path draft;
    int64_t draft_checksum;
    struct parquet_writer *writer;
    struct batch batch;
    struct error err;
};

static int write_draft(struct worker *worker, enum table_id table, const void *const *rows, size_t count) {
    if (!worker->writer && !(worker->writer = parquet_writer_open(&worker->err)))
        return -1;
    AUTO_CLOSE int fd =
        folder_open(worker->conversion->profile->dir_fd, worker->draft.text, O_RDWR | O_CREAT | O_TRUNC);
    if (fd < 0)
        return error_from_errno(&worker->err, "cannot write %s", schema[table].name);
    if (parquet_write(worker->writer, fd, &schema[table], rows, count, &worker->err) < 0)
        return error_set(&worker->err, "cannot write %s (%s)", schema[table].name, worker->err.message);
    worker->draft_checksum = folder_checksum(worker->conversion->profile->dir_fd, worker->draft.text);
    if (worker->draft_checksum < 0)
        return error_from_errno(&worker->err, "cannot read %s back", schema[table].name);
    return 0;
}

static struct table_info *find_info(const struct conversion *conversion, size_t process,
                                    enum table_id table) {
    return &conversion->manifest->processes.items[process].tables[table];
}

/* Makes the worker's draft the table's next part. */
static int publish_draft(struct worker *worker, size_t process, enum table_id table, size_t rows) {
    int dir_fd = worker->conversion->profile->dir_fd;
    struct table_info *info = find_info(worker->conversion, process, table);
    struct folder_path path = folder_part_path(process, table, info->parts);
    int64_t size = folder_file_size(dir_fd, worker->draft.text);
    if (size < 0 || folder_move(dir_fd, worker->draft.text, path.text) < 0)
        return error_from_errno(&worker->err, "cannot write %s", path.text);
    info->parts++;
    info->rows += (int64_t)rows;
    info->bytes += size;
    info->checksum += worker->draft_checksum;
    return 0;
}

static int write_small_table(struct worker *worker, size_t process, enum table_id table, const void *items,
                             size_t count) {
    if (!count)
        return 0;
    AUTO_FREE const void **rows = must_resize(NULL, count, sizeof *rows);
    for (size_t i = 0; i < count; i++)
        rows[i] = (const char *)items + i * schema[table].row_size;
    return write_draft(worker, table, rows, count) < 0 ? -1 : publish_draft(worker, process, table, count);
}

/* A part at a time, since a trace may have other arguments on every event. */
static int convert_texts(struct worker *worker, size_t process, enum table_id table) {
    struct profile *profile = worker->conversion->profile;
    struct cursor *cursor = cursor_open(profile, process, table, CURSOR_ANY_ORDER);
    int status = 0;
    for (bool more = true; more && status == 0;) {
        AUTO(names_free) struct names part = {0};
        for (size_t bytes = 0; more && bytes < PART_TEXT_BYTES;) {
            const struct name_row *row = cursor_next(cursor);
            more = row != NULL;
            if (row) {
                *LIST_APPEND(&part.rows) = (struct name_row){row->id, text_valid_utf8(row->text)};
                bytes += TEXT_OVERHEAD_BYTES + strlen(row->text);
            }
        }
        status = write_small_table(worker, process, table, part.rows.items, part.rows.count);
    }
    if (cursor_close(cursor, &worker->err) < 0 || status < 0)
        return -1;
    folder_remove(profile->dir_fd, segments_texts_path(process, table).text);
    return 0;
}

static int summarise_process(struct worker *worker, size_t process) {
    struct profile *profile = worker->conversion->profile;
    AUTO(names_free) struct names names = {0};
    AUTO(summary_free) struct summary summary = {0};
    if (names_load(profile, process, &names, &worker->err) < 0 ||
        summary_derive(profile, process, &names, &summary, &worker->err) < 0 ||
        convert_texts(worker, process, TABLE_NAMES) < 0 || convert_texts(worker, process, TABLE_ARGS) < 0)
        return -1;
    for (enum table_id table = FIRST_SUMMARY_TABLE; table < FIRST_ZOOM_TABLE; table++)
        if (write_small_table(worker, process, table, summary.tables[table].items,
                              summary.tables[table].count) < 0)
            return -1;
    pthread_mutex_lock(&worker->conversion->lock);
    worker->conversion->summarised[process] = true;
    pthread_mutex_unlock(&worker->conversion->lock);
    return 0;
}

static int write_zoom_part(void *worker, size_t process, enum table_id table, const void *rows,
                           size_t count) {
    return write_small_table(worker, process, table, rows, count);
}

/* A timeline can do without zoom tables, so a failure here costs only them. */
static void finish_zoom(struct worker *worker, size_t process, const struct zoom_draft *draft) {
    bool written = zoom_draft_write(draft, write_zoom_part, worker) == 0;
    for (enum table_id table = FIRST_ZOOM_TABLE; table < TABLE_COUNT; table++) {
        struct table_info *info = find_info(worker->conversion, process, table);
        info->listed = written;
        while (!written && info->parts)
            folder_remove(worker->conversion->profile->dir_fd,
                          folder_part_path(process, table, --info->parts).text);
        *info = written ? *info : (struct table_info){0};
    }
}

static bool wait_for_turn(struct conversion *conversion, const struct table_job *job, size_t part) {
    pthread_mutex_lock(&conversion->lock);
    while (!conversion->failed && (size_t)find_info(conversion, job->process, job->table)->parts < part)
        pthread_cond_wait(&conversion->part_published, &conversion->lock);
    bool failed = conversion->failed;
    pthread_mutex_unlock(&conversion->lock);
    return !failed;
}

/* Parts appear in order, because a reader takes them for the table's earliest rows. The zoom levels need them
 * in order too. */
static int publish_in_turn(struct worker *worker, struct table_job *job, size_t part, struct sort_key end) {
    struct conversion *conversion = worker->conversion;
    if (!wait_for_turn(conversion, job, part))
        return -1;
    struct zoom_draft *zoom = conversion->zooms[job->process];
    bool ends_zoom = zoom && zoom_draft_add(zoom, job->table, part, worker->batch.rows, worker->batch.count);
    pthread_mutex_lock(&conversion->lock);
    int status = publish_draft(worker, job->process, job->table, worker->batch.count);
    if (status == 0 && conversion->summarised[job->process])
        segments_remove_before(&job->unconverted, sorter_rows_done(job->index, end));
    pthread_cond_broadcast(&conversion->part_published);
    pthread_mutex_unlock(&conversion->lock);
    if (status == 0 && ends_zoom) {
        finish_zoom(worker, job->process, zoom);
        zoom_draft_clear(zoom);
    }
    return status;
}

/* Returns 1 after a part, 0 if the job has none left, or -1. */
static int convert_part(struct worker *worker, struct table_job *job) {
    const struct segments *all = &job->index->segments;
    struct batch *batch = &worker->batch;
    batch->count = 0;
    pthread_mutex_lock(&job->sort_lock);
    int status = job->rows_taken < all->end_row - all->first_row
                     ? sorter_next_batch(job->index, &job->position, batch, &worker->err)
                     : 0;
    job->rows_taken += batch->count;
    size_t part = job->parts_taken++;
    struct sort_key end = job->position;
    pthread_mutex_unlock(&job->sort_lock);
    if (status < 0 || !batch->count)
        return status;
    if (write_draft(worker, job->table, batch->rows, batch->count) < 0 ||
        publish_in_turn(worker, job, part, end) < 0)
        return -1;
    return 1;
}

static void fail(struct worker *worker) {
    struct conversion *conversion = worker->conversion;
    folder_remove(conversion->profile->dir_fd, worker->draft.text);
    pthread_mutex_lock(&conversion->lock);
    if (!conversion->failed)
        conversion->err = worker->err;
    conversion->failed = true;
    pthread_cond_broadcast(&conversion->part_published);
    pthread_mutex_unlock(&conversion->lock);
}

/* The next number of a counter, or SIZE_MAX once a worker has failed. */
static size_t take_next(struct conversion *conversion, size_t *counter) {
    pthread_mutex_lock(&conversion->lock);
    size_t next = conversion->failed ? SIZE_MAX : (*counter)++;
    pthread_mutex_unlock(&conversion->lock);
    return next;
}

static void *index_processes(void *argument) {
    struct worker *worker = argument;
    struct conversion *conversion = worker->conversion;
    bool damaged = false;
    for (size_t i;
         (i = take_next(conversion, &conversion->next_index)) < conversion->manifest->processes.count;)
        if (profile_find_rows(conversion->profile, i, &damaged, &worker->err) < 0)
            fail(worker);
        else
            conversion->zooms[i] = zoom_draft_start(conversion->profile, i);
    return NULL;
}

/* Workers take the summaries, which no two can share, and then a job each. In a last round they help with the
 * jobs that are still running. */
static void *convert_tables(void *argument) {
    struct worker *worker = argument;
    struct conversion *conversion = worker->conversion;
    for (size_t i;
         (i = take_next(conversion, &conversion->next_summary)) < conversion->manifest->processes.count;)
        if (summarise_process(worker, i) < 0) {
            fail(worker);
            return NULL;
        }
    size_t count = conversion->jobs.count;
    int status = 0;
    for (size_t i; status == 0 && (i = take_next(conversion, &conversion->next_job)) < count;)
        while ((status = convert_part(worker, &conversion->jobs.items[i])) > 0)
            continue;
    for (size_t i = 0; status == 0 && i < count; i++)
        while ((status = convert_part(worker, &conversion->jobs.items[i])) > 0)
            continue;
    if (status < 0)
        fail(worker);
    return NULL;
}

static void run_workers(struct worker *workers, size_t count, void *(*work)(void *)) {
    size_t started = 1;
    while (started < count && pthread_create(&workers[started].thread, NULL, work, &workers[started]) == 0)
        started++;
    work(&workers[0]);
    for (size_t i = 1; i < started; i++)
        pthread_join(workers[i].thread, NULL);
    malloc_trim(0);
}

static bool disk_is_roomy(const struct conversion *conversion) {
    uint64_t needed = ROOMY_BYTES;
    LIST_EACH (job, &conversion->jobs)
        needed += job->index->segments.end_row * schema[job->table].row_size / ROOMY_SPOOL_DIVISOR;
    struct statvfs disk;
    return fstatvfs(conversion->profile->dir_fd, &disk) < 0 || disk.f_bavail * disk.f_frsize >= needed;
}

static void list_jobs(struct conversion *conversion) {
    for (size_t process = 0; process < conversion->manifest->processes.count; process++)
        for (enum table_id table = 0; table < FIRST_SUMMARY_TABLE; table++) {
            const struct sorter_index *index = &conversion->profile->places[process].tables[table].spooled;
            if (index->blocks.count)
                *LIST_APPEND(&conversion->jobs) = (struct table_job){
                    .process = process,
                    .table = table,
                    .index = index,
                    .sort_lock = PTHREAD_MUTEX_INITIALIZER,
                    .position = SORT_KEY_FIRST,
                    .unconverted = index->segments,
                };
        }
}

static void drop_zooms(struct conversion *conversion) {
    for (size_t i = 0; i < conversion->manifest->processes.count; i++) {
        zoom_draft_free(conversion->zooms[i]);
        conversion->zooms[i] = NULL;
    }
}

int convert_spool(int dir_fd, const char *path, struct manifest *manifest, struct error *err) {
    struct conversion conversion = {
        .profile = profile_open_folder(fcntl(dir_fd, F_DUPFD_CLOEXEC, 0), path, err),
        .manifest = manifest,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .part_published = PTHREAD_COND_INITIALIZER,
    };
    if (!conversion.profile)
        return -1;
    LIST_EACH (process, &manifest->processes)
        for (size_t table = 0; table < TABLE_COUNT; table++)
            process->tables[table] = (struct table_info){.listed = table < FIRST_ZOOM_TABLE};
    struct worker workers[MAX_WORKERS];
    size_t count = cores_up_to(MAX_WORKERS);
    conversion.summarised = must_calloc(manifest->processes.count, sizeof *conversion.summarised);
    conversion.zooms = must_calloc(manifest->processes.count, sizeof(struct zoom_draft *));
    for (size_t i = 0; i < MAX_WORKERS; i++)
        workers[i] = (struct worker){
            .conversion = &conversion,
            .draft = folder_path(SPOOL_FOLDER "/draft-%zu", i),
            .batch.capacity = PART_ROWS,
        };

    run_workers(workers, count, index_processes);
    list_jobs(&conversion);
    bool is_roomy = disk_is_roomy(&conversion);
    if (!is_roomy)
        drop_zooms(&conversion);
    if (!conversion.failed)
        run_workers(workers, is_roomy ? count : 1, convert_tables);
    drop_zooms(&conversion);

    for (size_t i = 0; i < count; i++) {
        parquet_writer_close(workers[i].writer);
        batch_free(&workers[i].batch);
    }
    free(conversion.summarised);
    free(conversion.zooms);
    free(conversion.jobs.items);
    profile_close(conversion.profile);
    if (conversion.failed)
        *err = conversion.err;
    return conversion.failed ? -1 : 0;
}
