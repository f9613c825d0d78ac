#pragma once

/* Reads one table of one process, wherever its rows lie, in fixed memory. */

#include "store/profile.h"
#include "store/row_list.h"

struct cursor;

enum cursor_order { CURSOR_BY_TIME, CURSOR_ANY_ORDER };

struct cursor *cursor_open(struct profile *profile, size_t process, enum table_id table,
                           enum cursor_order order);
/* Where a table's row lies. */
struct row_place {
    int64_t row, part_row;
    uint32_t part;
};

struct cursor_range {
    struct row_place first;
    int64_t rows;
    const struct table *columns; /* the table with only those that are needed, or NULL for all */
};

/* Reads up to so many rows of a whole profile. It leaves the checksum to profile_verify_parts. */
struct cursor *cursor_open_range(struct profile *profile, size_t process, enum table_id table,
                                 const struct cursor_range *range);
/* The part that the last row came from. */
uint32_t cursor_part(const struct cursor *cursor);
/* The row holds until the next call. NULL is the end, or a failure that cursor_close reports. */
const void *cursor_next(struct cursor *cursor);
int cursor_close(struct cursor *cursor, struct error *err);

/* Appends all the rows of a small table. For texts use names_load, and for a summary summary_load_table. */
int cursor_load(struct profile *profile, size_t process, enum table_id table, struct row_list *rows,
                struct error *err);
