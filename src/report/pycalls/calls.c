/* A live process's traced calls, beside its sampled stacks. */

#include "base/cleanup.h"
#include "report/pycalls/parts.h"
#include "report/text_table.h"
#include "report/wording.h"
#include "store/pycalls/rows.h"

#include <string.h>

#define FUNCTION_ROWS 8

static bool is_collection(const struct range *range) {
    return strcmp(range->code.file, GC_FILE) == 0;
}

static bool is_function(const struct range *range, const struct code_line *code, int first_line) {
    return range->code.function == code->function && range->code.file == code->file &&
           range->code.line == first_line;
}

/* The sums are over all threads, so the place where idle threads wait would head the table. */
static bool is_where_idle_threads_wait(const struct range *range, const struct python_view *sampled) {
    for (EACH_ROW(const struct python_function, function, &sampled->functions))
        if (function->self_ns > 0 && is_function(range, &function->code, function->code.line))
            return false;
    for (EACH_ROW(const struct python_thread, thread, &sampled->threads))
        if (!thread->counted && thread->usual_stack &&
            is_function(range, &thread->usual_stack->code, thread->usual_stack->first_line))
            return true;
    return false;
}

static void add_row(struct text_table *table, const struct range *range) {
    const struct range_summary_row *times = range->times;
    AUTO_FREE char *place = describe_file_line(range->code.file, range->code.line);
    TABLE_ADD_ROW(table, units_duration(times->self_ns).text, units_duration(times->total_ns).text,
                  units_count(times->count).text, unless_zero(times->gpu_total_ns, units_duration).text,
                  range->name, place);
}

void print_traced_calls(const struct page *page, const struct analysis *analysis) {
    static const struct text_column columns[] = {
        {"self", CELL_NUMBER},   {"total", CELL_NUMBER},  {"calls", CELL_NUMBER},
        {"on GPU", CELL_NUMBER}, {"function", CELL_PATH}, {"defined at", CELL_PATH},
    };
    struct text_table table = TEXT_TABLE(columns);
    const struct range *most_called = NULL;
    int64_t calls = 0, least_ns = 0;
    size_t shown = 0, left_out = 0;
    for (EACH_ROW(const struct range, range, &analysis->origins.ranges[RANGE_PYTHON])) {
        if (!range->code.function || is_collection(range))
            continue;
        calls += range->times->count;
        if (!most_called || range->times->count > most_called->times->count)
            most_called = range;
        if (shown == FUNCTION_ROWS || range->times->self_ns <= least_ns)
            continue;
        if (is_where_idle_threads_wait(range, &analysis->python)) {
            left_out++;
            continue;
        }
        add_row(&table, range);
        if (!shown++)
            least_ns = range->times->self_ns / 1000;
    }
    AUTO_FREE char *remark = must_format("%s %s, by wall time over all threads", units_count(calls).text,
                                         plural(calls, "call", "calls"));
    page_heading(page, "Traced Python calls", most_called ? remark : NULL);
    if (!most_called)
        page_paragraph(page, PAGE_INDENT, PAGE_PLAIN, "None: no thread ran Python code.");
    text_table_print(&table, page);
    if (most_called && most_called->times->count > 1) {
        AUTO_FREE char *code = describe_code(&most_called->code);
        page_paragraph(page, PAGE_INDENT, PAGE_PLAIN, "Called most: %s, %s times.", code,
                       units_count(most_called->times->count).text);
    }
    if (left_out)
        page_paragraph(page, PAGE_INDENT, PAGE_FAINT, "Left out: %zu %s in which idle threads wait.",
                       left_out, plural((int64_t)left_out, "function", "functions"));
    int64_t dropped = recorded_pycalls(analysis)->dropped;
    if (dropped)
        page_paragraph(
            page, PAGE_INDENT, PAGE_ALERT,
            "%s %s dropped: the counts are too low, and their time is in their callers' self time.",
            units_count(dropped).text, plural(dropped, "call was", "calls were"));
}
