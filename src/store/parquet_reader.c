#include "store/parquet_reader.h"

#include "base/cleanup.h"
#include "base/memory.h"

#include <string.h>
#include <sys/param.h>

#define ABSENT SIZE_MAX
/* A query that streams is planned twice, which takes a good part of the time of reading a row group. */
#define MAX_UNSTREAMED_ROWS 131072

struct parquet_reader {
    int fd;
    const struct table *table;
    duckdb_connection connection;
    duckdb_prepared_statement statement;
    duckdb_result result;
    size_t *places; /* of the table's columns in the result */
    char *rows;
    LIST(char *) texts;
};

/* Here and not in SQL, where naming and casting each column takes longer than reading a small file. */
static int match_columns(struct parquet_reader *reader, struct error *err) {
    size_t count = duckdb_column_count(&reader->result);
    for (size_t i = 0; i < reader->table->column_count; i++) {
        const struct column *column = &reader->table->columns[i];
        size_t place = 0;
        while (place < count && strcmp(duckdb_column_name(&reader->result, place), column->name) != 0)
            place++;
        if (place < count ? duckdb_column_type(&reader->result, place) != database_type(column->type)
                          : i == 0 || column->type == COLUMN_TEXT)
            return error_set(err, "its column %s is missing or of another type", column->name);
        reader->places[i] = place < count ? place : ABSENT;
    }
    return 0;
}

static struct parquet_reader *open_query(duckdb_database database, int fd, const struct table *table,
                                         const char *sql, bool streams, struct error *err) {
    struct parquet_reader *reader = must_calloc(1, sizeof *reader);
    reader->fd = fd;
    reader->table = table;
    reader->rows = must_calloc(duckdb_vector_size(), table->row_size);
    reader->places = must_calloc(table->column_count, sizeof *reader->places);
    duckdb_connect(database, &reader->connection);
    if (streams && duckdb_prepare(reader->connection, sql, &reader->statement) != DuckDBSuccess)
        database_error(err, duckdb_prepare_error(reader->statement));
    else if ((streams ? duckdb_execute_prepared_streaming(reader->statement, &reader->result)
                      : duckdb_query(reader->connection, sql, &reader->result)) != DuckDBSuccess)
        database_error(err, duckdb_result_error(&reader->result));
    else if (match_columns(reader, err) == 0)
        return reader;
    parquet_reader_close(reader);
    return NULL;
}

struct parquet_reader *parquet_reader_open(duckdb_database database, int fd, const struct table *table,
                                           struct error *err) {
    AUTO_FREE char *sql = must_format("FROM read_parquet('" DATABASE_FILES "%d')", fd);
    return open_query(database, fd, table, sql, true, err);
}

struct parquet_reader *parquet_reader_open_range(duckdb_database database, int fd, const struct table *table,
                                                 int64_t first, int64_t count, struct error *err) {
    AUTO_FREE char *sql = NULL;
    size_t size;
    FILE *out = open_memstream(&sql, &size);
    fputs("SELECT COLUMNS('^(", out);
    for (size_t i = 0; i < table->column_count; i++)
        fprintf(out, "%s%s", i ? "|" : "", table->columns[i].name);
    first = MAX(0, MIN(first, INT32_MAX));
    fprintf(out, ")$') FROM read_parquet('" DATABASE_FILES "%d') WHERE file_row_number BETWEEN %jd AND %jd",
            fd, (intmax_t)first, (intmax_t)(first + MIN(count, INT32_MAX) - 1));
    fclose(out);
    return open_query(database, fd, table, sql, count > MAX_UNSTREAMED_ROWS, err);
}

static bool is_valid(const uint64_t *validity, size_t row) {
    return !validity || validity[row / 64] >> row % 64 & 1;
}

static uint32_t find_label(const struct labels *labels, duckdb_string_t *text) {
    size_t length = duckdb_string_t_length(*text);
    for (uint32_t i = 0; i < labels->count; i++)
        if (strlen(labels->texts[i]) == length &&
            memcmp(labels->texts[i], duckdb_string_t_data(text), length) == 0)
            return i;
    return labels->fallback;
}

static char *keep_text(struct parquet_reader *reader, duckdb_string_t *text) {
    char *copy = must_format("%.*s", (int)duckdb_string_t_length(*text), duckdb_string_t_data(text));
    *LIST_APPEND(&reader->texts) = copy;
    return copy;
}

/* Short texts lie whole in their struct, and long ones of one dictionary share their address. */
static void read_labels(char *field, size_t row_size, const struct labels *labels, duckdb_string_t *texts,
                        uint64_t *validity, size_t count) {
    duckdb_string_t no_text = {0}, *last = &no_text;
    uint32_t label = labels->fallback;
    for (size_t i = 0; i < count; i++, field += row_size) {
        duckdb_string_t *text = is_valid(validity, i) ? &texts[i] : &no_text;
        if (memcmp(&text->value.inlined, &last->value.inlined, sizeof *text) != 0)
            label = find_label(labels, last = text);
        *(uint32_t *)field = label;
    }
}

#define READ_NUMBERS(type)             \
    for (size_t i = 0; i < count; i++) \
    *(type *)(field + i * row_size) = is_valid(validity, i) ? ((const type *)values)[i] : 0

static void read_vector(struct parquet_reader *reader, duckdb_vector vector, const struct column *column,
                        size_t count) {
    void *values = duckdb_vector_get_data(vector);
    uint64_t *validity = duckdb_vector_get_validity(vector);
    char *field = reader->rows + column->offset;
    size_t row_size = reader->table->row_size;
    duckdb_string_t no_text = {0};
    switch (column->type) {
    case COLUMN_INT32:
    case COLUMN_UINT32:
        READ_NUMBERS(uint32_t);
        break;
    case COLUMN_INT64:
    case COLUMN_UINT64:
        READ_NUMBERS(uint64_t);
        break;
    case COLUMN_DOUBLE:
        READ_NUMBERS(double);
        break;
    case COLUMN_BOOL:
        READ_NUMBERS(bool);
        break;
    case COLUMN_LABEL:
        read_labels(field, row_size, column->labels, values, validity, count);
        break;
    case COLUMN_TEXT:
        for (size_t i = 0; i < count; i++)
            *(char **)(field + i * row_size) =
                keep_text(reader, is_valid(validity, i) ? (duckdb_string_t *)values + i : &no_text);
        break;
    }
}

static void release_texts(struct parquet_reader *reader) {
    LIST_EACH (text, &reader->texts)
        free(*text);
    reader->texts.count = 0;
}

int parquet_read(struct parquet_reader *reader, const void **rows_ret, struct error *err) {
    release_texts(reader);
    AUTO(duckdb_destroy_data_chunk) duckdb_data_chunk chunk = duckdb_fetch_chunk(reader->result);
    if (!chunk) {
        const char *message = duckdb_result_error(&reader->result);
        return message ? database_error(err, message) : 0;
    }
    size_t count = duckdb_data_chunk_get_size(chunk);
    for (size_t i = 0; i < reader->table->column_count; i++)
        if (reader->places[i] != ABSENT)
            read_vector(reader, duckdb_data_chunk_get_vector(chunk, reader->places[i]),
                        &reader->table->columns[i], count);
    *rows_ret = reader->rows;
    return (int)count;
}

void parquet_reader_close(struct parquet_reader *reader) {
    if (!reader)
        return;
    duckdb_destroy_result(&reader->result);
    duckdb_destroy_prepare(&reader->statement);
    duckdb_disconnect(&reader->connection);
    close(reader->fd);
    release_texts(reader);
    free(reader->texts.items);
    free(reader->places);
    free(reader->rows);
    free(reader);
}
