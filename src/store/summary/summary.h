#pragma once

/* A process's summaries: all that a report needs of its events, in a size that does not grow with them. */

#include "store/names.h"
#include "store/row_list.h"
#include "store/summary_rows.h"

/* Deriving takes each about 80 MiB. */
#define SUMMARY_WORKERS 4

struct summary {
    struct row_list tables[TABLE_COUNT]; /* from FIRST_SUMMARY_TABLE on */
};

/* Reads the stored summaries, or derives them from the events where the profile has none. The summary needs
 * freeing even if it fails. */
int summary_get(struct profile *profile, size_t process, const struct names *names, struct summary *summary,
                struct error *err);
/* Derives them whatever the profile stores. */
int summary_derive(struct profile *profile, size_t process, const struct names *names,
                   struct summary *summary, struct error *err);
/* Appends the rows of one summary, got as by summary_get. */
int summary_load_table(struct profile *profile, size_t process, enum table_id table, struct row_list *rows,
                       struct error *err);
/* Gets those of several processes at once, on several cores, so that the calls above find them ready. It is
 * for those to tell of a failure. */
void summary_prefetch(struct profile *profile, struct process_range range);
void summary_free(struct summary *summary);
