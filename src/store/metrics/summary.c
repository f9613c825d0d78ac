#include "store/cursor.h"
#include "store/metrics/rows.h"
#include "store/rows.h"
#include "store/summary/layers.h"

#include <math.h>
#include <sys/param.h>

#define MAX_SERIES 8192

struct series {
    struct counter_summary_row row;
    double area; /* values times nanoseconds, up to the last */
    int64_t longest_hold_ns;
};

static void add_value(struct series *series, const struct counter_row *value) {
    struct counter_summary_row *row = &series->row;
    if (!row->samples)
        *row = (struct counter_summary_row){.start_ns = value->time_ns,
                                            .end_ns = value->time_ns,
                                            .min = value->value,
                                            .max = value->value,
                                            .name = value->name,
                                            .series = value->series,
                                            .category = value->category,
                                            .tid = value->tid};
    series->area += row->last * (double)(value->time_ns - row->end_ns);
    series->longest_hold_ns = MAX(series->longest_hold_ns, value->time_ns - row->end_ns);
    row->samples++;
    row->end_ns = value->time_ns;
    row->min = MIN(row->min, value->value);
    row->max = MAX(row->max, value->value);
    row->last = value->value;
    row->sum += value->value;
}

/* The last value holds to the end, unless its meter fell silent before that. */
static double find_mean(const struct series *series, int64_t end_ns) {
    const struct counter_summary_row *row = &series->row;
    int64_t hold_ns = MAX(0, MIN(end_ns - row->end_ns, series->longest_hold_ns));
    double span_ns = (double)(row->end_ns - row->start_ns + hold_ns);
    double mean = span_ns > 0 ? (series->area + row->last * (double)hold_ns) / span_ns : row->last;
    return MAX(row->min, MIN(row->max, mean));
}

int counters_summarise(struct profile *profile, size_t process, const struct names *names,
                       struct row_list tables[TABLE_COUNT], struct error *err) {
    (void)names;
    const struct process_info *info = &profile_manifest(profile)->processes.items[process];
    const struct source_info *source = process_find_source(info, "metrics");
    struct tally all = {0};
    struct cursor *cursor = cursor_open(profile, process, TABLE_COUNTERS, CURSOR_BY_TIME);
    for (const struct counter_row *value; (value = cursor_next(cursor));) {
        uint32_t key[] = {value->name, value->series, value->category, value->tid};
        if (isfinite(value->value) && (all.rows.count < MAX_SERIES || TALLY_FIND(&all, struct series, key)))
            add_value(TALLY_ROW(&all, struct series, key), value);
    }
    for (EACH_ROW(struct series, series, &all.rows)) {
        series->row.mean = find_mean(series, source && source->end_ns ? source->end_ns : info->end_ns);
        *(struct counter_summary_row *)row_list_append(&tables[TABLE_COUNTER_SUMMARY], sizeof series->row) =
            series->row;
    }
    tally_free(&all);
    return cursor_close(cursor, err);
}
