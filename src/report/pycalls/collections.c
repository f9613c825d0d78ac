/* The pauses of Python's garbage collector, in which no thread of the process runs Python. */

#include "base/cleanup.h"
#include "base/clock.h"
#include "report/findings.h"
#include "report/pycalls/parts.h"
#include "report/text_table.h"
#include "report/wording.h"
#include "store/pycalls/rows.h"

#include <sys/param.h>

/* Either earns a place in the headline. */
#define NOTABLE_PERCENT 3
#define NOTABLE_PAUSE_NS (50 * MILLISECOND_NS)

static const struct row_list *generations(const struct analysis *analysis) {
    return &analysis->summary.tables[TABLE_GC_SUMMARY];
}

static struct gc_summary_row sum_generations(const struct analysis *analysis) {
    struct gc_summary_row all = {0};
    for (EACH_ROW(const struct gc_summary_row, row, generations(analysis))) {
        all.count += row->count;
        all.total_ns += row->total_ns;
        all.max_ns = MAX(all.max_ns, row->max_ns);
        all.collected += row->collected;
    }
    return all;
}

/* 0 for a capture that was cut short. */
static int64_t recorded_ns(const struct analysis *analysis) {
    const struct source_info *source = recorded_pycalls(analysis);
    return source && source->end_ns > source->start_ns ? source->end_ns - source->start_ns : 0;
}

/* "120 ms (6.0% of the time)". */
static char *describe_total(const struct analysis *analysis, int64_t total_ns) {
    if (!recorded_ns(analysis))
        return must_strdup(units_duration(total_ns).text);
    return must_format("%s (%s of the time)", units_duration(total_ns).text,
                       units_percent(total_ns, recorded_ns(analysis)).text);
}

void tell_collections(const struct page *page, const struct overview *overview) {
    const struct analysis *worst = NULL;
    struct gc_summary_row most = {0};
    for (size_t i = 0; i < overview->example_count; i++) {
        const struct analysis *analysis = &overview->examples[i].analysis;
        struct gc_summary_row all = sum_generations(analysis);
        bool is_notable =
            all.max_ns >= NOTABLE_PAUSE_NS ||
            (recorded_ns(analysis) && all.total_ns >= recorded_ns(analysis) / 100 * NOTABLE_PERCENT);
        if (is_notable && all.total_ns > most.total_ns) {
            worst = analysis;
            most = all;
        }
    }
    if (!worst || findings_tell_of(page, "gc_pause"))
        return;
    AUTO_FREE char *where = describe_where(overview, worst->process);
    AUTO_FREE char *total = describe_total(worst, most.total_ns);
    page_paragraph(page, 0, PAGE_STRONG,
                   "Garbage collection paused Python%s for %s, at most %s at once; call gc.freeze() after "
                   "start-up, or raise gc.set_threshold().",
                   where, total, units_duration(most.max_ns).text);
}

void print_collections(const struct page *page, const struct analysis *analysis) {
    static const struct text_column columns[] = {
        {"generation", CELL_NUMBER}, {"pauses", CELL_NUMBER},    {"total", CELL_NUMBER},
        {"longest", CELL_NUMBER},    {"collected", CELL_NUMBER},
    };
    struct gc_summary_row all = sum_generations(analysis);
    AUTO_FREE char *total = describe_total(analysis, all.total_ns);
    page_heading(page, "Garbage collection", all.count ? total : NULL);
    if (!all.count)
        page_paragraph(page, PAGE_INDENT, PAGE_PLAIN, "None: the collector did not run.");
    struct text_table table = TEXT_TABLE(columns);
    for (EACH_ROW(const struct gc_summary_row, row, generations(analysis)))
        TABLE_ADD_ROW(&table, describe_id(row->generation).text, units_count(row->count).text,
                      units_duration(row->total_ns).text, units_duration(row->max_ns).text,
                      units_count(row->collected).text);
    text_table_print(&table, page);
}

static json_t *pauses_json(const struct gc_summary_row *row) {
    return json_pack("{sI sI sI sI}", "count", row->count, "total_ns", row->total_ns, "max_ns", row->max_ns,
                     "collected", row->collected);
}

json_t *collections_json(const struct analysis *analysis) {
    if (!recorded_pycalls(analysis))
        return json_null();
    json_t *rows = json_array();
    for (EACH_ROW(const struct gc_summary_row, row, generations(analysis))) {
        json_t *json = json_pack("{sI}", "generation", row->generation);
        json_object_update_new(json, pauses_json(row));
        json_array_append_new(rows, json);
    }
    struct gc_summary_row all = sum_generations(analysis);
    json_t *json = pauses_json(&all);
    json_object_set_new(json, "generations", rows);
    return json;
}
