#pragma once

/* The files and profiles that the user's paths stand for. */

#include "base/error.h"
#include "base/memory.h"

#include <stdbool.h>
#include <stdint.h>

#define MAX_FOLDER_DEPTH 4

struct import_path {
    char *path;
    int64_t bytes;
    bool is_profile;
    bool was_found; /* in a folder, so that it may well be no trace */
};

typedef LIST(struct import_path) import_paths;

/* A folder stands for the files below it, in natural order. Each file counts once. The list needs freeing
 * even if it fails. */
int paths_expand(char *const *paths, size_t count, import_paths *list, struct error *err);
void paths_free(import_paths *list);
