#pragma once

/* The series that the source `metrics` recorded of one process. */

#include "base/units.h"
#include "report/layers.h"
#include "store/metrics/rows.h"

struct series {
    const char *name, *label; /* the label is what SQL calls `series`, and may be empty */
    const struct counter_summary_row *figures;
};

/* By name, then by label. It points into the rows and the names. */
typedef LIST(struct series) series_list;

series_list series_collect(const struct row_list *rows, const struct names *names);
void series_free(series_list *list);
/* NULL if there is none. */
const struct counter_summary_row *series_find(const series_list *list, const char *name, const char *label);
/* A card's UUID becomes "GPU 0", as the process numbers it. Any other label stays. The caller frees. */
char *series_describe_label(const struct process_info *process, const char *label);
/* In the unit that the name ends in. */
struct units_text series_describe_value(const char *name, double value);

/* headline.c */
void tell_metrics(const struct page *page, const struct overview *overview);
