#pragma once

/* The server's SQLite file. Any thread may call these, and has a connection of its own: a read never waits,
 * and a write waits for other writes and then for the disk.
 *
 * `types` has a letter for each ? of the statement: s for text, i for an int, I for an int64_t, and j for a
 * json_t *, which is stored as text. NULL is SQL's NULL. */

#include "base/error.h"

#include <jansson.h>
#include <stdint.h>

#define CATALOGUE_FILE "catalogue.sqlite"

/* Makes the file, or brings it to this release's version. It refuses a newer one. */
struct catalogue *catalogue_open(const char *folder, struct error *err);
/* The other threads that used it must have ended. It takes NULL too. */
void catalogue_close(struct catalogue *catalogue);

/* One statement. Gives the number of rows that it changed, or -1. The error's number is ENOSPC for a full
 * disk, and EEXIST for a broken constraint. */
int64_t catalogue_run(struct catalogue *catalogue, struct error *err, const char *sql, const char *types,
                      ...);
/* An array with an object for each row, or NULL. A column is_X or has_X gives a boolean, and X_json gives the
 * value that its text spells, under the key X. */
json_t *catalogue_rows(struct catalogue *catalogue, struct error *err, const char *sql, const char *types,
                       ...);

/* Several statements, without values. */
int catalogue_run_script(struct catalogue *catalogue, const char *sql, struct error *err);

/* Makes this thread's statements up to catalogue_end one change. These pairs may nest. */
int catalogue_begin(struct catalogue *catalogue, struct error *err);
/* Only after a catalogue_begin that succeeded. Commits if `status` is not negative, else rolls back and
 * leaves the error as it is. Gives 0 or -1. */
int catalogue_end(struct catalogue *catalogue, int64_t status, struct error *err);

/* SQL for the RFC 3339 form of a number of Unix seconds. */
#define SQL_TIME(seconds) "strftime('%Y-%m-%dT%H:%M:%SZ', " seconds ", 'unixepoch')"
