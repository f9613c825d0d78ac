#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* One series of a counter. Values that are not finite are left out. */
struct counter_summary_row {
    int64_t start_ns, end_ns; /* the times of its first and its last value */
    int64_t samples;
    double mean; /* each value weighs by the time for which it holds */
    double min, max, last, sum;
    uint32_t name, series, category; /* names */
    uint32_t tid;
};

#define COUNTER_SUMMARY_COLUMNS                                                                      \
    NAMED("name_id", name), NAMED("series_id", series), NAMED("category_id", category), COLUMN(tid), \
        COLUMN(start_ns), COLUMN(end_ns), COLUMN(samples), COLUMN(mean), COLUMN(min), COLUMN(max),   \
        COLUMN(last), COLUMN(sum)

/* Of a name that the source `metrics` gives: whether each value counts the events of its interval. */
static inline bool counter_is_count(const char *name) {
    const char *unit = strrchr(name, '_');
    return unit && strcmp(unit, "_count") == 0;
}
