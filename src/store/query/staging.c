/* Puts rows that no profile stores into Parquet files, a part at a time. */

#include "store/query/catalog.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "store/folder.h"
#include "store/parquet_writer.h"
#include "store/summary/summary.h"

#include <fcntl.h>
#include <string.h>

#define PART_ROWS 131072
#define PART_TEXT_BYTES (24 << 20)

struct staging {
    const struct catalog *catalog;
    struct relation *relation;
    struct parquet_writer *writer;
    size_t stride;
    struct row_list rows;
    struct tally texts; /* for each text that a row had, its copy in valid UTF-8 */
    size_t text_bytes;
    int status;
    struct error err;
};

int staging_open_part(const struct catalog *catalog, const struct relation *relation, size_t part, int flags,
                      struct error *err) {
    int fd =
        folder_open(catalog->scratch_fd, folder_path("query/%s-%zu", relation->table.name, part).text, flags);
    return fd < 0 ? error_from_errno(err, "cannot open a temporary file") : fd;
}

static int write_part(struct staging *staging) {
    struct relation *relation = staging->relation;
    AUTO_CLOSE int fd = staging_open_part(staging->catalog, relation, relation->staged_parts++,
                                          O_WRONLY | O_CREAT | O_TRUNC, &staging->err);
    if (fd < 0)
        return -1;
    AUTO_FREE const void **rows = must_calloc(staging->rows.count, sizeof *rows);
    for (size_t i = 0; i < staging->rows.count; i++)
        rows[i] = (const char *)staging->rows.items + i * staging->stride;
    return parquet_write(staging->writer, fd, &relation->table, rows, staging->rows.count, &staging->err);
}

static void flush(struct staging *staging) {
    if (staging->status == 0 && staging->rows.count)
        staging->status = write_part(staging);
    for (EACH_ROW(char *, text, &staging->texts.rows))
        free(*text);
    tally_free(&staging->texts);
    staging->rows.count = staging->text_bytes = 0;
}

static const char *keep_text(struct staging *staging, const char *text) {
    if (!text)
        return NULL;
    size_t size = strlen(text);
    char **copy = tally_row(&staging->texts, text, size, sizeof *copy);
    if (!*copy)
        *copy = text_valid_utf8(text);
    staging->text_bytes += size;
    return *copy;
}

static void add_row(void *context, const void *row) {
    struct staging *staging = context;
    const struct table *table = &staging->relation->table;
    char *copy = memcpy(row_list_append(&staging->rows, staging->stride), row, table->row_size);
    for (size_t i = 0; i < table->column_count; i++)
        if (table->columns[i].type == COLUMN_TEXT) {
            const char **text = (const char **)(copy + table->columns[i].offset);
            *text = keep_text(staging, *text);
        }
    if (staging->rows.count == PART_ROWS || staging->text_bytes > PART_TEXT_BYTES)
        flush(staging);
}

/* They come as a report gets them, whether stored or derived. */
static int add_summaries(struct staging *staging, struct error *err) {
    struct profile *profile = staging->catalog->profile;
    enum table_id id = staging->relation->id;
    size_t size = schema[id].row_size;
    AUTO_FREE char *row = must_calloc(1, staging->stride);
    for (uint32_t process = 0; process < profile_manifest(profile)->processes.count; process++) {
        struct row_list rows = {0};
        int status = summary_load_table(profile, process, id, &rows, err);
        for (size_t i = 0; status == 0 && i < rows.count; i++) {
            memcpy(mempcpy(row, (const char *)rows.items + i * size, size), &process, sizeof process);
            add_row(staging, row);
        }
        free(rows.items);
        if (status < 0)
            return -1;
    }
    return 0;
}

int staging_write(const struct catalog *catalog, struct relation *relation, struct error *err) {
    struct staging staging = {
        .catalog = catalog,
        .relation = relation,
        .writer = parquet_writer_open(err),
        .stride = (relation->table.row_size + 7) / 8 * 8,
    };
    if (!staging.writer)
        return -1;
    int status =
        relation->computed
            ? relation->computed->compute(catalog->profile, &(struct row_output){add_row, &staging}, err)
            : add_summaries(&staging, err);
    flush(&staging);
    free(staging.rows.items);
    parquet_writer_close(staging.writer);
    if (status == 0 && staging.status < 0)
        return error_set(err, "cannot keep the rows of %s in %s (%s); set TMPDIR to a folder with more room",
                         relation->table.name, catalog->scratch, staging.err.message);
    relation->is_staged = status == 0;
    return status;
}
