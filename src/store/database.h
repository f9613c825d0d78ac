#pragma once

/* An in-memory DuckDB that can reach only the files that gputap has opened for it. SQL names a file as
 * DATABASE_FILES and its descriptor, so no path is ever quoted, globbed or taken for a URL. */

#include "base/error.h"
#include "store/schema.h"

#include <duckdb.h>

#define DATABASE_FILES "/proc/self/fd/"

struct database_options {
    const char *memory_limit; /* such as "128MiB" */
    const char *spill_folder; /* for what exceeds it, or NULL. DuckDB makes it. */
    bool uses_all_cores;
    bool reaches_no_files; /* not even those that gputap has open */
};

int database_open_as(const struct database_options *options, duckdb_database *database_ret,
                     struct error *err);
/* It runs each query on the caller's thread, so its memory does not grow with the host's cores. */
int database_open(duckdb_database *database_ret, struct error *err);
int database_run(duckdb_connection connection, const char *sql, struct error *err);
/* Sets the error to the first line of a message from DuckDB, which may be NULL. Returns -1. */
int database_error(struct error *err, const char *message);

/* The type that a column is read as. */
duckdb_type database_type(enum column_type type);
const char *database_type_name(enum column_type type);
