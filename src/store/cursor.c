#include "store/cursor.h"

#include "store/parquet_reader.h"
#include "store/profile_internal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define CURSOR_BATCH_ROWS 131072
#define MAX_LOADED_BYTES (256 << 20)

struct cursor {
    struct profile *profile;
    size_t process;
    enum table_id table;
    enum cursor_order order;
    const struct table_place *place;

    /* The rows in hand: `packed` ones side by side, or else those of `batch`. */
    const char *packed;
    size_t at, count;

    struct parquet_reader *reader;
    size_t next_part;
    uint64_t part_rows;

    struct batch batch;
    struct sort_key position;
    char *block;
    uint64_t spool_rows;

    FILE *texts;
    struct name_row text;
    size_t text_capacity;

    /* Of a range. */
    const struct table *columns;
    int64_t part_row, rows_left;

    bool ended, failed;
    struct error err;
};

struct cursor *cursor_open(struct profile *profile, size_t process, enum table_id table,
                           enum cursor_order order) {
    struct cursor *cursor = must_calloc(1, sizeof *cursor);
    cursor->profile = profile;
    cursor->process = process;
    cursor->table = table;
    cursor->order = order;
    cursor->place = &profile->places[process].tables[table];
    cursor->batch.capacity = CURSOR_BATCH_ROWS;
    cursor->position = SORT_KEY_FIRST;
    cursor->rows_left = INT64_MAX;
    return cursor;
}

struct cursor *cursor_open_range(struct profile *profile, size_t process, enum table_id table,
                                 const struct cursor_range *range) {
    struct cursor *cursor = cursor_open(profile, process, table, CURSOR_BY_TIME);
    cursor->columns = range->columns ? range->columns : &schema[table];
    cursor->rows_left = range->rows;
    cursor->next_part = range->first.part;
    cursor->part_row = range->first.part_row;
    return cursor;
}

uint32_t cursor_part(const struct cursor *cursor) {
    return cursor->next_part;
}

/* Parquet has no checksum of its own here, so a changed byte would pass as a wrong number. */
int profile_verify_parts(const struct profile *profile, size_t process, enum table_id table,
                         struct error *err) {
    int64_t expected = profile->manifest.processes.items[process].tables[table].checksum;
    if (profile->state != PROFILE_COMPLETE || expected == UNKNOWN_NUMBER)
        return 0;
    for (size_t part = 0; part < profile->places[process].tables[table].parts; part++) {
        struct folder_path path = folder_part_path(process, table, part);
        int64_t checksum = folder_checksum(profile->dir_fd, path.text);
        if (checksum < 0)
            return folder_error(err, path.text);
        expected -= checksum;
    }
    if (expected)
        return error_set(err, "%s/process=%zu is damaged: its bytes have changed; " FIX_DAMAGE,
                         schema[table].name, process);
    return 0;
}

static int read_part(struct cursor *cursor) {
    struct profile *profile = cursor->profile;
    struct error *err = &cursor->err;
    struct folder_path path = folder_part_path(cursor->process, cursor->table, cursor->next_part);
    if (!profile->database && database_open(&profile->database, err) < 0)
        return -1;
    if (!cursor->reader) {
        if (cursor->next_part == 0 && !cursor->columns &&
            profile_verify_parts(profile, cursor->process, cursor->table, err) < 0)
            return -1;
        int fd = folder_open(profile->dir_fd, path.text, O_RDONLY);
        if (fd < 0)
            return folder_error(err, path.text);
        cursor->reader = cursor->columns
                             ? parquet_reader_open_range(profile->database, fd, cursor->columns,
                                                         cursor->part_row, cursor->rows_left, err)
                             : parquet_reader_open(profile->database, fd, &schema[cursor->table], err);
        cursor->part_row = 0;
    }
    const void *rows = NULL;
    int count = cursor->reader ? parquet_read(cursor->reader, &rows, err) : -1;
    if (count < 0)
        return error_set(err, "%s is damaged (%s); " FIX_DAMAGE, path.text, err->message);
    cursor->packed = rows;
    cursor->count = count;
    cursor->part_rows += count;
    if (!count) {
        parquet_reader_close(cursor->reader);
        cursor->reader = NULL;
        cursor->next_part++;
    }
    return 0;
}

static int read_spool_block(struct cursor *cursor) {
    const struct segments *segments = &cursor->place->spooled.segments;
    uint64_t first = segments->first_row + cursor->spool_rows;
    if (!cursor->block)
        cursor->block = must_resize(NULL, SORTER_BLOCK_ROWS, schema[cursor->table].row_size);
    cursor->packed = cursor->block;
    cursor->count = MIN(SORTER_BLOCK_ROWS, segments->end_row - first);
    cursor->spool_rows += cursor->count;
    return segments_read(segments, first, cursor->count, cursor->block, &cursor->err);
}

/* The part files hold the earliest rows, and every spool file that is gone held only such rows. So the rest
 * of the parts' rows are the earliest of the spool, and are skipped. */
static int read_spool_batch(struct cursor *cursor) {
    const struct sorter_index *spooled = &cursor->place->spooled;
    if (sorter_next_batch(spooled, &cursor->position, &cursor->batch, &cursor->err) < 0)
        return -1;
    uint64_t passed = spooled->segments.first_row + cursor->spool_rows;
    cursor->packed = NULL;
    cursor->count = cursor->batch.count;
    cursor->at = cursor->part_rows > passed ? MIN(cursor->part_rows - passed, cursor->count) : 0;
    cursor->spool_rows += cursor->count;
    cursor->ended = !cursor->count;
    return 0;
}

/* The file goes once all its texts are in parts. Until then the parts hold its first ones. */
static int read_spooled_text(struct cursor *cursor) {
    struct folder_path path = segments_texts_path(cursor->process, cursor->table);
    if (!cursor->texts) {
        int fd = folder_open(cursor->profile->dir_fd, path.text, O_RDONLY);
        cursor->ended = fd < 0;
        if (fd < 0)
            return errno == ENOENT ? 0 : folder_error(&cursor->err, path.text);
        cursor->texts = fdopen(fd, "r");
    }
    ssize_t size = getdelim(&cursor->text.text, &cursor->text_capacity, '\0', cursor->texts);
    /* A last text without its NUL is torn. */
    cursor->ended = size <= 0 || cursor->text.text[size - 1];
    cursor->packed = (const char *)&cursor->text;
    cursor->count = !cursor->ended && ++cursor->text.id > cursor->part_rows;
    return ferror(cursor->texts) ? folder_error(&cursor->err, path.text) : 0;
}

static int check_row_count(struct cursor *cursor) {
    int64_t expected = cursor->profile->manifest.processes.items[cursor->process].tables[cursor->table].rows;
    if (cursor->profile->state != PROFILE_COMPLETE || cursor->part_rows == (uint64_t)expected)
        return 0;
    return error_set(&cursor->err, "%s/process=%zu is damaged: it holds %ju rows instead of %jd; " FIX_DAMAGE,
                     schema[cursor->table].name, cursor->process, (uintmax_t)cursor->part_rows,
                     (intmax_t)expected);
}

static int refill(struct cursor *cursor) {
    const struct segments *segments = &cursor->place->spooled.segments;
    const struct profile *profile = cursor->profile;
    cursor->at = cursor->count = 0;
    if (profile->should_stop && profile->should_stop(profile->stop_context))
        return error_set(&cursor->err, "reading was stopped");
    if (cursor->next_part < cursor->place->parts)
        return read_part(cursor);
    if (table_holds_texts(cursor->table) && cursor->profile->state != PROFILE_COMPLETE)
        return read_spooled_text(cursor);
    if (cursor->spool_rows < segments->end_row - segments->first_row)
        return cursor->order == CURSOR_ANY_ORDER && !cursor->place->parts ? read_spool_block(cursor)
                                                                          : read_spool_batch(cursor);
    cursor->ended = true;
    return cursor->columns ? 0 : check_row_count(cursor);
}

const void *cursor_next(struct cursor *cursor) {
    if (cursor->rows_left <= 0)
        return NULL;
    while (cursor->at == cursor->count) {
        if (cursor->ended)
            return NULL;
        if (refill(cursor) < 0) {
            cursor->ended = cursor->failed = true;
            cursor->at = cursor->count;
        }
    }
    size_t at = cursor->at++;
    cursor->rows_left--;
    return cursor->packed ? cursor->packed + at * schema[cursor->table].row_size : cursor->batch.rows[at];
}

int cursor_close(struct cursor *cursor, struct error *err) {
    int status = 0;
    if (cursor->failed) {
        *err = cursor->err;
        status = profile_error(cursor->profile, err);
    }
    parquet_reader_close(cursor->reader);
    batch_free(&cursor->batch);
    free(cursor->block);
    free(cursor->text.text);
    if (cursor->texts)
        fclose(cursor->texts);
    free(cursor);
    return status;
}

int cursor_load(struct profile *profile, size_t process, enum table_id table, struct row_list *rows,
                struct error *err) {
    size_t row_size = schema[table].row_size;
    struct cursor *cursor = cursor_open(profile, process, table, CURSOR_ANY_ORDER);
    for (const void *row; !cursor->failed && (row = cursor_next(cursor));) {
        memcpy(row_list_append(rows, row_size), row, row_size);
        if (rows->count * row_size > MAX_LOADED_BYTES) {
            error_set(&cursor->err, "%s/process=%zu unpacks to more than %d MiB; record a shorter capture",
                      schema[table].name, process, MAX_LOADED_BYTES >> 20);
            cursor->failed = true;
        }
    }
    return cursor_close(cursor, err);
}
