#pragma once

/* The zoom tables of one process, made from its rows as they go into part files. */

#include "store/profile.h"

struct zoom_draft;

/* NULL for a process so small that a timeline is as quick without them. */
struct zoom_draft *zoom_draft_start(struct profile *profile, size_t process);
/* Takes the parts of any table in order; those of different tables may come from different threads. Returns
 * true once, with the last part that it needs. */
bool zoom_draft_add(struct zoom_draft *draft, enum table_id table, size_t part, const void *const *rows,
                    size_t count);

typedef int zoom_part_writer(void *context, size_t process, enum table_id table, const void *rows,
                             size_t count);

int zoom_draft_write(const struct zoom_draft *draft, zoom_part_writer *write_part, void *context);
/* Frees all but the little that zoom_draft_add still needs for other tables. */
void zoom_draft_clear(struct zoom_draft *draft);
/* Takes NULL too. */
void zoom_draft_free(struct zoom_draft *draft);
