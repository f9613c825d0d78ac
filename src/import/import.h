#pragma once

/* Turns other tools' files, folders of them and other profiles into one profile. */

#include "store/profile.h"

enum import_stage { IMPORT_READING, IMPORT_SAVING };

struct import_options {
    /* Gives an empty folder that the caller removes once the profile is closed; or NULL and the error. */
    const char *(*scratch)(struct error *err);
    const char *output; /* the profile to write. If NULL, it lies in the scratch folder. */
    bool needs_parquet; /* else a profile in the scratch folder stays a spool, which is quicker */
    /* May be NULL. Any one thread at a time calls it. */
    void (*progress)(enum import_stage stage, int64_t done_bytes, int64_t all_bytes);
};

/* Opens the result. Without an `output`, a lone profile is opened where it is. */
struct profile *import_open(char *const *paths, size_t count, const struct import_options *options,
                            struct error *err);
