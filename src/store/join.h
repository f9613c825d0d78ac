#pragma once

/* Makes one profile of several whole ones. No table is read, so the time grows with processes, not events. */

#include "base/error.h"
#include "store/manifest.h"

struct join_part {
    const char *path;
    const char *node; /* stands before its warnings, and tells apart hosts that share a name; may be NULL */
};

/* Moves the parts' tables to `path`, a new folder on their file system, ordered by rank. What stays of the
 * parts is good only for removing, as is `path` after a failure. `manifest` is empty but for the warnings
 * that come first, and ends as the new profile's. It needs freeing either way. */
int join_profiles(const struct join_part *parts, size_t count, const char *path, struct manifest *manifest,
                  struct error *err);
