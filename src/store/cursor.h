#pragma once

/* Reads one table of one process, wherever its rows lie, in fixed memory. */

#include "store/profile.h"
#include "store/row_list.h"

struct cursor;

enum cursor_order { CURSOR_BY_TIME, CURSOR_ANY_ORDER };

struct cursor *cursor_open(struct profile *profile, size_t process, enum table_id table,
                           enum cursor_order order);
/* The row holds until the next call. NULL is the end, or a failure that cursor_close reports. */
const void *cursor_next(struct cursor *cursor);
int cursor_close(struct cursor *cursor, struct error *err);

/* Appends all the rows of a small table. For texts use names_load, and for a summary summary_load_table. */
int cursor_load(struct profile *profile, size_t process, enum table_id table, struct row_list *rows,
                struct error *err);
