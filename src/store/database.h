#pragma once

/* An in-memory DuckDB that can reach only the files that gputap has opened for it. SQL names a file as
 * DATABASE_FILES and its descriptor, so no path is ever quoted, globbed or taken for a URL. */

#include "base/error.h"

#include <duckdb.h>

#define DATABASE_FILES "/proc/self/fd/"

/* It runs each query on the caller's thread, so its memory does not grow with the host's cores. */
int database_open(duckdb_database *database_ret, struct error *err);
int database_run(duckdb_connection connection, const char *sql, struct error *err);
/* Sets the error to the first line of a message from DuckDB, which may be NULL. Returns -1. */
int database_error(struct error *err, const char *message);
