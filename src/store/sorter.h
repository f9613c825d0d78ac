#pragma once

/* Reads a spooled table in order of time, a batch at a time, in fixed memory and without writing. It knows
 * the range of time in each block of rows, so a batch reads only the blocks that can add to it: about one
 * pass in all if rows came nearly in order, and a pass per batch if they came at random. */

#include "base/memory.h"
#include "store/segments.h"

#define SORTER_BLOCK_ROWS 2048

/* Rows of one time stay in their order of arrival, so the order is total and the same on every run. */
struct sort_key {
    int64_t time_ns;
    uint64_t row;
};

struct sorter_block {
    struct sort_key low, high; /* bounds on its keys; the rows are low.row to high.row */
};

/* Does not change once it is built, so any number of readers may share it. */
struct sorter_index {
    struct segments segments;
    LIST(struct sorter_block) blocks; /* by `low` */
};

struct batch_entry;

/* Zero but for `capacity`, which is at least 2 * SORTER_BLOCK_ROWS, is a batch ready for use. */
struct batch {
    size_t capacity;
    const void **rows; /* in order */
    size_t count;
    char *storage;
    size_t storage_size;
    struct batch_entry *entries, *scratch;
};

#define SORT_KEY_FIRST ((struct sort_key){INT64_MIN, 0})

int sorter_index_build(struct sorter_index *index, const struct segments *segments, struct error *err);
/* Or build it as the rows are written: add them all in order, and finish. */
void sorter_index_add(struct sorter_index *index, uint64_t first_row, const void *rows, size_t count);
void sorter_index_finish(struct sorter_index *index);
/* Fills the batch with the next rows from *position on, and moves *position past them. None is the end. */
int sorter_next_batch(const struct sorter_index *index, struct sort_key *position, struct batch *batch,
                      struct error *err);
/* The row before which every row that ever arrived sorts before `position`. */
uint64_t sorter_rows_done(const struct sorter_index *index, struct sort_key position);
void batch_free(struct batch *batch);
