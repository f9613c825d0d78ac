#include "store/parquet_writer.h"

#include "base/cleanup.h"
#include "base/memory.h"
#include "store/database.h"

#include <string.h>
#include <sys/param.h>

/* Slices are read a few thousand at a time. */
#define SLICE_GROUP_ROWS 8192

/* DuckDB pulls the rows through the table function `pending_rows`, which saves copying them into a table. */
struct parquet_writer {
    duckdb_database database;
    duckdb_connection connection;
    const struct table *table;
    const void *const *rows;
    size_t count;
};

static duckdb_logical_type create_column_type(const struct column *column) {
    if (column->type == COLUMN_LABEL)
        return duckdb_create_enum_type((const char **)column->labels->texts, column->labels->count);
    return duckdb_create_logical_type(database_type(column->type));
}

static void declare_columns(duckdb_bind_info info) {
    const struct parquet_writer *writer = duckdb_bind_get_extra_info(info);
    for (size_t i = 0; i < writer->table->column_count; i++) {
        duckdb_logical_type type = create_column_type(&writer->table->columns[i]);
        duckdb_bind_add_result_column(info, writer->table->columns[i].name, type);
        duckdb_destroy_logical_type(&type);
    }
}

static void start_scan(duckdb_init_info info) {
    duckdb_init_set_max_threads(info, 1);
}

static void set_text(duckdb_vector vector, size_t row, const char *text) {
    duckdb_vector_assign_string_element(vector, row, text ? text : "");
    if (!text) {
        duckdb_vector_ensure_validity_writable(vector);
        duckdb_validity_set_row_invalid(duckdb_vector_get_validity(vector), row);
    }
}

static void fill_vector(duckdb_vector vector, const struct column *column, const void *const *rows,
                        size_t count) {
    void *values = duckdb_vector_get_data(vector);
    size_t offset = column->offset;
    switch (column->type) {
    case COLUMN_INT32:
    case COLUMN_UINT32:
        for (size_t i = 0; i < count; i++)
            ((uint32_t *)values)[i] = *(const uint32_t *)((const char *)rows[i] + offset);
        break;
    case COLUMN_INT64:
    case COLUMN_UINT64:
        for (size_t i = 0; i < count; i++)
            ((uint64_t *)values)[i] = *(const uint64_t *)((const char *)rows[i] + offset);
        break;
    case COLUMN_DOUBLE:
        for (size_t i = 0; i < count; i++)
            ((double *)values)[i] = *(const double *)((const char *)rows[i] + offset);
        break;
    case COLUMN_BOOL:
        for (size_t i = 0; i < count; i++)
            ((bool *)values)[i] = *(const bool *)((const char *)rows[i] + offset);
        break;
    case COLUMN_LABEL:
        for (size_t i = 0; i < count; i++)
            ((uint8_t *)values)[i] =
                labels_known(column->labels, *(const uint32_t *)((const char *)rows[i] + offset));
        break;
    case COLUMN_TEXT:
        for (size_t i = 0; i < count; i++)
            set_text(vector, i, *(char *const *)((const char *)rows[i] + offset));
        break;
    }
}

static void fill_chunk(duckdb_function_info info, duckdb_data_chunk chunk) {
    struct parquet_writer *writer = duckdb_function_get_extra_info(info);
    size_t count = MIN(writer->count, duckdb_vector_size());
    for (size_t i = 0; i < writer->table->column_count; i++)
        fill_vector(duckdb_data_chunk_get_vector(chunk, i), &writer->table->columns[i], writer->rows, count);
    duckdb_data_chunk_set_size(chunk, count);
    writer->rows += count;
    writer->count -= count;
}

struct parquet_writer *parquet_writer_open(struct error *err) {
    duckdb_database database;
    if (database_open(&database, err) < 0)
        return NULL;
    struct parquet_writer *writer = must_calloc(1, sizeof *writer);
    writer->database = database;
    duckdb_connect(database, &writer->connection);
    duckdb_table_function function = duckdb_create_table_function();
    duckdb_table_function_set_name(function, "pending_rows");
    duckdb_table_function_set_extra_info(function, writer, NULL);
    duckdb_table_function_set_bind(function, declare_columns);
    duckdb_table_function_set_init(function, start_scan);
    duckdb_table_function_set_function(function, fill_chunk);
    duckdb_register_table_function(writer->connection, function);
    duckdb_destroy_table_function(&function);
    return writer;
}

int parquet_write(struct parquet_writer *writer, int fd, const struct table *table, const void *const *rows,
                  size_t count, struct error *err) {
    writer->table = table;
    writer->rows = rows;
    writer->count = count;
    AUTO_FREE char *sql = must_format(
        "COPY (FROM pending_rows()) TO '" DATABASE_FILES "%d' (FORMAT parquet, PARQUET_VERSION v2, "
        "COMPRESSION zstd, COMPRESSION_LEVEL 1, ROW_GROUP_SIZE %d, USE_TMP_FILE false)",
        fd, table == &schema[TABLE_ZOOM_SLICES] ? SLICE_GROUP_ROWS : PARQUET_GROUP_ROWS);
    return database_run(writer->connection, sql, err);
}

void parquet_writer_close(struct parquet_writer *writer) {
    if (!writer)
        return;
    duckdb_disconnect(&writer->connection);
    duckdb_close(&writer->database);
    free(writer);
}
