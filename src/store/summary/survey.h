#pragma once

/* A few summaries of many processes. Opening a table costs far more than its rows do, so a view of a whole
 * job reads only the tables that it needs, on several cores. */

#include "store/summary/summary.h"

struct survey_row {
    size_t process;
    const struct process_info *info;
    struct summary summary; /* the tables that were asked for */
    struct names names;     /* empty unless they were needed */
};

struct summary_survey {
    const enum table_id *tables; /* ends with TABLE_COUNT */
    /* May be NULL, for none. Several threads call it. */
    bool (*needs_names)(const struct summary *summary);
    /* For each process in order, and never two at once, but on any thread. */
    void (*take)(const struct survey_row *row, void *context);
    void *context;
};

#define SURVEY_TABLES(...) ((const enum table_id[]){__VA_ARGS__, TABLE_COUNT})

/* It stops at the first process that cannot be read. */
int summary_survey(struct profile *profile, struct process_range range, const struct summary_survey *survey,
                   struct error *err);
