/* One process's GPU gaps: their causes, and what the host was doing in them. */

#include "base/cleanup.h"
#include "base/text.h"
#include "report/kernel_name.h"
#include "report/text_report.h"
#include "report/text_table.h"
#include "report/wording.h"

#include <sys/param.h>

#define LINE_ROWS 5
#define GAP_ROWS 5
#define MAX_KERNEL_WIDTH 52
/* In thousandths of the span. */
#define NOTABLE_IDLE_SHARE 50
#define MIN_IDLE_SAMPLES 3

static const struct {
    const char *word, *meaning;
} causes[GAP_CAUSE_COUNT] = {
    [GAP_HOST_LATE] = {"host late", "the host had not yet launched the next work"},
    [GAP_SYNC] = {"sync", "the host had waited for the GPU to drain"},
    [GAP_LAUNCH_LATENCY] = {"launch latency", "queued work took up to 30 µs to start"},
    [GAP_STREAM_WAIT] = {"stream wait", "the next work was waiting on another stream"},
    [GAP_QUEUED] = {"queued", "another process, card or event held up queued work"},
    [GAP_UNKNOWN] = {"unknown", "the next work's launch was not recorded"},
};

static bool has_traced_host(const struct analysis *analysis) {
    return analysis->summary.tables[TABLE_RANGE_SUMMARY].count > 0;
}

void tell_idle(const struct page *page, const struct overview *overview) {
    const struct analysis *analysis = overview_find_example(overview, overview->least_busy->process);
    analysis = analysis ? analysis : overview->typical;
    const struct gpu_time *total = &analysis->gpu.total;
    if (gpu_time_shares(total).idle < NOTABLE_IDLE_SHARE)
        return;
    AUTO_FREE char *where = describe_where(overview, analysis->process);
    enum gap_cause cause = cause_times_top(&analysis->causes.total);
    if (cause != GAP_UNKNOWN)
        page_paragraph(page, 0, PAGE_STRONG, "For %s of the GPU's idle time%s, %s.",
                       units_percent(analysis->causes.total.total_ns[cause], total->idle_ns).text, where,
                       causes[cause].meaning);
    if (cause != GAP_UNKNOWN && !gap_is_hosts(cause))
        return;
    const struct python_line *line = analysis->idle.lines.items;
    const struct late_activity *late = analysis->causes.late.items;
    if (line && line->samples >= MIN_IDLE_SAMPLES) {
        AUTO_FREE char *place = describe_line(line);
        page_paragraph(page, 0, PAGE_STRONG, "For about %s of the idle time%s, Python was at %s.",
                       units_percent(line->total_ns, total->idle_ns).text, where, place);
    } else if (late && has_traced_host(analysis) && late->idle_ns > total->idle_ns / 5) {
        AUTO_FREE char *activity = describe_activity(&late->activity);
        page_paragraph(page, 0, PAGE_STRONG, "For %s of the idle time%s, the host was in %s.",
                       units_percent(late->idle_ns, total->idle_ns).text, where, activity);
    }
}

static void print_causes(const struct page *page, const struct analysis *analysis) {
    static const struct text_column columns[] = {
        {"share", CELL_NUMBER},   {"total", CELL_NUMBER}, {"gaps", CELL_NUMBER},
        {"longest", CELL_NUMBER}, {"cause", CELL_WORD},   {"", CELL_EXTRA},
    };
    int64_t idle_ns = analysis->gpu.total.idle_ns;
    AUTO_FREE char *remark = must_format("%s in all gaps", units_duration(idle_ns).text);
    page_heading(page, "Why the GPU was idle", remark);
    struct text_table table = TEXT_TABLE(columns);
    struct cause_times left = analysis->causes.total;
    for (enum gap_cause cause; left.total_ns[cause = cause_times_top(&left)] > 0; left.total_ns[cause] = 0)
        TABLE_ADD_ROW(&table, units_percent(left.total_ns[cause], idle_ns).text,
                      units_duration(left.total_ns[cause]).text, units_count(left.count[cause]).text,
                      units_duration(left.max_ns[cause]).text, causes[cause].word, causes[cause].meaning);
    text_table_print(&table, page);
}

static void print_late_host(const struct page *page, const struct analysis *analysis) {
    static const struct text_column columns[] = {
        {"share", CELL_NUMBER}, {"idle", CELL_NUMBER}, {"in", CELL_NAME}};
    const struct row_list *rows = &analysis->causes.late;
    if (!rows->count || !has_traced_host(analysis))
        return;
    page_heading(page, "What the host was doing while it was late", NULL);
    struct text_table table = TEXT_TABLE(columns);
    for (size_t i = 0; i < MIN(rows->count, LINE_ROWS); i++) {
        const struct late_activity *late = (const struct late_activity *)rows->items + i;
        AUTO_FREE char *activity = describe_activity(&late->activity);
        TABLE_ADD_ROW(&table, units_percent(late->idle_ns, analysis->gpu.total.idle_ns).text,
                      units_duration(late->idle_ns).text, activity);
    }
    text_table_print(&table, page);
}

static void print_idle_lines(const struct page *page, const struct analysis *analysis) {
    static const struct text_column columns[] = {
        {"share", CELL_NUMBER},
        {"about", CELL_NUMBER},
        {"samples", CELL_NUMBER},
        {"Python line", CELL_NAME},
    };
    const struct gpu_time *total = &analysis->gpu.total;
    page_heading(page, "GPU idle time by Python line", NULL);
    if (!analysis->python.threads.count)
        print_why_empty(page, analysis, "python");
    else if (!analysis->idle.lines.count)
        page_paragraph(page, PAGE_INDENT, PAGE_PLAIN, "None: no Python sample fell in a gap.");
    struct text_table table = TEXT_TABLE(columns);
    for (size_t i = 0; i < MIN(analysis->idle.lines.count, LINE_ROWS); i++) {
        const struct python_line *line = (const struct python_line *)analysis->idle.lines.items + i;
        AUTO_FREE char *code = describe_code(line_subject(line));
        AUTO_FREE char *innermost = describe_innermost(line);
        TABLE_ADD_ROW(&table, units_percent(line->total_ns, total->idle_ns).text,
                      units_duration(line->total_ns).text, units_count(line->samples).text, code);
        text_table_add_note(&table, innermost);
    }
    text_table_print(&table, page);
}

static char *describe_host_in_gap(const struct analysis *analysis, const struct gap *gap) {
    if (gap->samples)
        return describe_code(line_subject(&gap->line));
    if (gap_is_hosts(gap->cause) && (analysis->process->origin_file || gap->activity.operator_name))
        return describe_activity(&gap->activity);
    return analysis->process->origin_file ? NULL : must_strdup(why_gap_has_no_line(analysis));
}

static void add_gap_row(struct text_table *table, const struct analysis *analysis, const struct gap *gap,
                        int64_t start_ns, int64_t device) {
    int64_t origin_ns = analysis->process->start_ns;
    AUTO_FREE char *code = describe_host_in_gap(analysis, gap);
    AUTO_FREE char *samples =
        gap->samples ? must_format("%jd/%jd", (intmax_t)gap->line.samples, (intmax_t)gap->samples) : NULL;
    TABLE_ADD_ROW(table, units_duration(gap->duration_ns).text,
                  analysis->gpu.devices.count > 1 ? describe_id(device).text : NULL,
                  origin_ns > 0 ? units_duration(start_ns - origin_ns).text : NULL,
                  gap->row ? causes[gap->cause].word : NULL, samples, code);
    AUTO_FREE char *innermost = gap->samples ? describe_innermost(&gap->line) : NULL;
    text_table_add_note(table, innermost);
}

static void add_stall(struct text_table *table, const struct analysis *analysis) {
    const struct trailing_gap *stall = &analysis->trailing_gap;
    struct gap gap = {.duration_ns = stall->duration_ns, .samples = stall->samples, .line = stall->line};
    add_gap_row(table, analysis, &gap, stall->start_ns, UNKNOWN_NUMBER);
    text_table_add_note(table, "until the capture ended");
}

static void add_gap(struct text_table *table, const struct analysis *analysis, const struct gap *gap) {
    add_gap_row(table, analysis, gap, gap->row->start_ns, gap->row->device);
    AUTO_FREE char *next = kernel_name_shorten(gap->next);
    AUTO_FREE char *shown = text_fit(next, MAX_KERNEL_WIDTH, TEXT_CUT_END);
    AUTO_FREE char *note = must_format("until %s", shown);
    text_table_add_note(table, note);
}

void print_idle(const struct page *page, const struct analysis *analysis) {
    static const struct text_column columns[] = {
        {"length", CELL_NUMBER}, {"GPU", CELL_NUMBER},     {"at", CELL_NUMBER},
        {"cause", CELL_WORD},    {"samples", CELL_NUMBER}, {"host", CELL_NAME},
    };
    const struct idle_view *view = &analysis->idle;
    if (!analysis->gpu.total.all_events)
        return;
    if (view->gaps.count)
        print_causes(page, analysis);
    print_late_host(page, analysis);
    if (view->gaps.count && !analysis->process->origin_file)
        print_idle_lines(page, analysis);
    page_heading(page, "Longest GPU gaps", NULL);
    if (!view->gaps.count && !analysis->trailing_gap.stalled)
        page_paragraph(page, PAGE_INDENT, PAGE_PLAIN,
                       "None: the GPU never paused between its first event and its last.");
    struct text_table table = TEXT_TABLE(columns);
    if (analysis->trailing_gap.stalled)
        add_stall(&table, analysis);
    for (size_t i = 0; i < MIN(view->gaps.count, GAP_ROWS); i++)
        add_gap(&table, analysis, &view->gaps.items[i]);
    text_table_print(&table, page);
}
