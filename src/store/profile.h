#pragma once

/* A profile that is open for reading: a whole one, or what an unfinished capture has left. Reading never
 * writes, and never leaves the profile's folder. */

#include "base/error.h"
#include "store/manifest.h"

struct profile;

/* Whether profile_open has something to open there, or to explain. */
bool profile_is_at(const char *path);
/* Takes the profile's path, or its spool's. For an unfinished capture it fills in the manifest from the rows
 * that it finds, and adds a warning. */
struct profile *profile_open(const char *path, struct error *err);
const struct manifest *profile_manifest(const struct profile *profile);
/* False if the recorder never got to say how the capture ended, so that drops and detach are not known. */
bool profile_capture_ended(const struct profile *profile);
/* Whether all its rows are in Parquet files. */
bool profile_is_whole(const struct profile *profile);
/* Adds to the warnings of the open profile, unless it is the last one again. It takes over the text. */
void profile_warn(struct profile *profile, char *text);
/* From now on its cursors ask `should_stop` before each batch of rows, from any thread, and fail if it says
 * so. NULL ends that. */
void profile_stop_when(struct profile *profile, bool (*should_stop)(const void *context),
                       const void *context);
void profile_close(struct profile *profile);
