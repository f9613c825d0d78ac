#include "store/query/catalog.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The process's number follows the row's own bytes. */
static struct table with_process(struct table table) {
    struct column *columns = must_calloc(table.column_count + 1, sizeof *columns);
    columns[0] = (struct column){"process", COLUMN_UINT32, table.row_size, NULL};
    memcpy(columns + 1, table.columns, table.column_count * sizeof *columns);
    table.columns = columns;
    table.column_count++;
    table.row_size += sizeof(uint32_t);
    return table;
}

static void add_computed(struct catalog *catalog, const struct computed_table *const *tables) {
    for (; *tables; tables++)
        *LIST_APPEND(&catalog->relations) =
            (struct relation){.table = (*tables)->table, .id = TABLE_COUNT, .computed = *tables};
}

int catalog_open(struct catalog *catalog, struct profile *profile, const struct query_options *options,
                 struct error *err) {
    *catalog =
        (struct catalog){.profile = profile, .scratch = options->scratch, .lock = PTHREAD_MUTEX_INITIALIZER};
    for (size_t i = 0; options->computed && options->computed[i]; i++)
        add_computed(catalog, options->computed[i]);
    add_computed(catalog, manifest_tables);
    for (enum table_id id = 0; id < FIRST_ZOOM_TABLE; id++)
        *LIST_APPEND(&catalog->relations) = (struct relation){.table = with_process(schema[id]), .id = id};
    catalog->scratch_fd = open(options->scratch, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return catalog->scratch_fd < 0 ? error_from_errno(err, "cannot open %s", options->scratch) : 0;
}

void catalog_close(struct catalog *catalog) {
    duckdb_close(&catalog->files);
    LIST_EACH (relation, &catalog->relations)
        if (!relation->computed)
            free((void *)relation->table.columns);
    free(catalog->relations.items);
    if (catalog->scratch_fd >= 0)
        close(catalog->scratch_fd);
}
