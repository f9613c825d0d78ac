/* Each series of the metrics and of a trace's counters, with enough of its values for a small chart. */

#include "report/metrics/series.h"
#include "serve/process/routes.h"

#include <math.h>
#include <sys/param.h>

#define MAX_SERIES 512
#define MAX_POINTS 100

struct point {
    int64_t time_ns; /* of its first value */
    double min, max, last;
};

struct chart {
    const struct counter_summary_row *figures;
    size_t count, last_slot;
    struct point points[MAX_POINTS];
};

static void see_value(void *charts, const void *row) {
    const struct counter_row *value = row;
    uint32_t key[] = {value->name, value->series, value->category, value->tid};
    struct chart *chart = TALLY_FIND(charts, struct chart, key);
    if (!chart || !isfinite(value->value))
        return;
    double start_ns = (double)chart->figures->start_ns, end_ns = (double)chart->figures->end_ns;
    double part = ((double)value->time_ns - start_ns) / MAX(end_ns - start_ns, 1);
    size_t slot = (size_t)(MIN(MAX(part, 0), 1) * (MAX_POINTS - 1));
    if (!chart->count || slot > chart->last_slot) {
        chart->points[chart->count++] = (struct point){value->time_ns, value->value, value->value, 0};
        chart->last_slot = slot;
    }
    struct point *point = &chart->points[chart->count - 1];
    *point = (struct point){point->time_ns, MIN(point->min, value->value), MAX(point->max, value->value),
                            value->value};
}

static json_t *finite_json(double value, bool applies) {
    return applies && isfinite(value) ? json_real(value) : json_null();
}

static json_t *chart_json(const struct request *request, const struct analysis *analysis,
                          const struct chart *chart) {
    json_t *points = json_array();
    for (const struct point *point = chart->points; point < chart->points + chart->count; point++)
        json_array_append_new(points,
                              json_pack("[Ifff]", axis_place(request->axis, request->process, point->time_ns),
                                        point->min, point->max, point->last));
    const struct counter_summary_row *figures = chart->figures;
    const char *name = names_text(&analysis->names, figures->name);
    const char *series = names_text_or_null(&analysis->names, figures->series);
    AUTO_FREE char *label = series ? series_describe_label(analysis->process, series) : NULL;
    bool is_metric = strcmp(names_text(&analysis->names, figures->category), "metrics") == 0;
    bool is_count = is_metric && counter_is_count(name);
    AUTO_FREE char *track =
        must_format("%zu.counter.%u.%u.%u", request->process, figures->name, figures->series, figures->tid);
    return json_pack("{ss ss ss? ss? sb sI so so so so so}", "name", name, "track", track, "series", series,
                     "label", label, "is_metric", is_metric, "samples", figures->samples, "mean",
                     finite_json(figures->mean, !is_count), "min", finite_json(figures->min, !is_count),
                     "max", finite_json(figures->max, !is_count), "total",
                     finite_json(figures->sum, is_count), "points", points);
}

json_t *counters_reply(struct request *request, const struct analysis *analysis, struct error *err) {
    const struct row_list *all = &analysis->summary.tables[TABLE_COUNTER_SUMMARY];
    AUTO(tally_free) struct tally charts = {0};
    for (size_t i = 0; i < MIN(all->count, MAX_SERIES); i++) {
        const struct counter_summary_row *figures = (const struct counter_summary_row *)all->items + i;
        uint32_t key[] = {figures->name, figures->series, figures->category, figures->tid};
        TALLY_ROW(&charts, struct chart, key)->figures = figures;
    }
    if (scan_rows(request, TABLE_COUNTERS, see_value, &charts, err) < 0)
        return NULL;
    json_t *rows = json_array();
    for (EACH_ROW(const struct chart, chart, &charts.rows))
        json_array_append_new(rows, chart_json(request, analysis, chart));
    return json_pack("{sI so}", "count", (json_int_t)all->count, "rows", rows);
}
