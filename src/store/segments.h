#pragma once

/* A table in the spool: its row structs as they lie in memory, in the order of their arrival, cut into
 * files of SEGMENT_ROWS. Row N is always in file N / SEGMENT_ROWS, so files can go from the front once
 * their rows are in part files. A table of texts is one file, with a NUL after each. */

#include "store/folder.h"

/* Changes with the layout of any struct in rows.h. */
#define SPOOL_FORMAT 2
#define SEGMENT_ROWS 65536

struct segments {
    int dir_fd; /* of the profile; not owned */
    size_t process;
    enum table_id table;
    uint64_t first_row, end_row; /* the rows on disk */
};

struct folder_path segments_texts_path(size_t process, enum table_id table);

/* Sets first_row and end_row from the files. It leaves out a torn last row, and all behind a file that is
 * missing or short, in which case it sets *damaged_ret. */
int segments_find(struct segments *segments, bool *damaged_ret, struct error *err);
/* Fails with errno. */
int segments_append(struct segments *segments, const void *rows, size_t count);
/* These two fail with errno too. */
int segments_overwrite(const struct segments *segments, uint64_t first_row, const void *rows, size_t count);
int segments_truncate(struct segments *segments, uint64_t end_row);
/* The rows must lie in one file. */
int segments_read(const struct segments *segments, uint64_t first_row, size_t count, void *rows,
                  struct error *err);
/* Removes the files that hold only rows before `row`. */
void segments_remove_before(struct segments *segments, uint64_t row);
