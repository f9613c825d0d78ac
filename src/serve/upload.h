#pragma once

/* Traces that the page sends. upload_routes.c receives them, and starts a child that imports them:
 * import_task.c. */

#include "import/import.h"

#include <jansson.h>

/* In an upload's folder. A file goes by its number there: the name that it came with is only ever text. */
#define UPLOAD_FILES "files"
#define UPLOAD_PROFILE "profile"

/* All that the child's standard output holds. */
struct import_progress {
    int64_t stage, done_bytes, all_bytes;
};

/* `names` is an array of the files' names. */
int import_task(const char *folder, const json_t *names, struct error *err);
