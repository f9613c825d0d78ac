#pragma once

/* An open profile, as the store's own files see it. */

#include "store/database.h"
#include "store/manifest_file.h"
#include "store/profile.h"
#include "store/sorter.h"
#include "store/summary/summary.h"

/* Where one process's rows of one table lie: first in part files, then in the spool. */
struct table_place {
    size_t parts;
    struct sorter_index spooled;
};

struct process_places {
    struct table_place tables[TABLE_COUNT];
    struct summary *summary; /* kept once it is derived or prefetched */
};

struct profile {
    char *path;
    int dir_fd;
    enum profile_state state;
    struct manifest manifest;
    struct process_places *places; /* one per process */
    duckdb_database database;      /* opened for the first part file */
    bool (*should_stop)(const void *context);
    const void *stop_context;
};

/* Opens the profile in a folder. It takes over the descriptor, and adds nothing to the manifest. */
struct profile *profile_open_folder(int dir_fd, const char *path, struct error *err);
/* Finds the rows of one process of an unfinished profile. Threads may do so for different processes. */
int profile_find_rows(struct profile *profile, size_t process, bool *damaged_ret, struct error *err);
/* Compares the sizes of a whole profile's files with the manifest. */
int profile_find_parts(struct profile *profile, struct error *err);
/* Compares the part files with the manifest's checksum. Any thread may. */
int profile_verify_parts(const struct profile *profile, size_t process, enum table_id table,
                         struct error *err);
/* Puts "cannot open PATH: " before the message. Returns -1. */
int profile_error(const struct profile *profile, struct error *err);
/* Completes an unfinished profile's manifest from its rows. */
int profile_recover(struct profile *profile, struct error *err);
