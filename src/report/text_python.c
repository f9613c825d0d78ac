/* One process's Python code, by itself and behind the GPU's gaps. */

#include "base/cleanup.h"
#include "base/text.h"
#include "report/kernel_name.h"
#include "report/text_report.h"
#include "report/text_table.h"
#include "report/wording.h"

#include <sys/param.h>

#define FUNCTION_ROWS 8
#define LINE_ROWS 5
#define GAP_ROWS 5
#define IDLE_THREADS_NAMED 3
#define MAX_KERNEL_WIDTH 52

static void print_idle_threads(const struct page *page, const struct python_view *view) {
    const struct python_thread *idle =
        (const struct python_thread *)view->threads.items + view->counted_threads;
    size_t count = view->threads.count - view->counted_threads;
    for (size_t i = 0; i < MIN(count, IDLE_THREADS_NAMED); i++) {
        const struct stack_node *stack = idle[i].usual_stack;
        AUTO_FREE char *place = stack ? describe_code(stack->user ? &stack->user->code : &stack->code) : NULL;
        page_paragraph(page, PAGE_INDENT, PAGE_FAINT, "Left out: thread %u%s%s, idle at %s.", idle[i].tid,
                       idle[i].name ? " " : "", idle[i].name ? idle[i].name : "",
                       place ? place : "an unknown place");
    }
    if (count > IDLE_THREADS_NAMED)
        page_paragraph(page, PAGE_INDENT, PAGE_FAINT, "Left out: %zu more idle %s.",
                       count - IDLE_THREADS_NAMED, plural(count - IDLE_THREADS_NAMED, "thread", "threads"));
}

static void print_functions(const struct page *page, const struct python_view *view) {
    static const struct text_column columns[] = {
        {"share", CELL_NUMBER}, {"self", CELL_NUMBER},   {"on CPU", CELL_NUMBER},
        {"total", CELL_NUMBER}, {"function", CELL_PATH}, {"hottest line", CELL_PATH},
    };
    struct text_table table = TEXT_TABLE(columns);
    const struct python_function *functions = view->functions.items;
    for (size_t i = 0; i < MIN(view->functions.count, FUNCTION_ROWS) && functions[i].self_ns > 0; i++) {
        const struct python_function *function = &functions[i];
        AUTO_FREE char *place = describe_file_line(function->code.file, function->hot_line);
        TABLE_ADD_ROW(&table, units_percent(function->self_ns, view->total_ns).text,
                      units_duration(function->self_ns).text,
                      units_percent(function->self_on_cpu_ns, function->self_ns).text,
                      units_duration(function->total_ns).text, function->code.function, place);
    }
    text_table_print(&table, page);
}

/* Worth a table of its own only where libraries hold the innermost frames. */
static void print_user_lines(const struct page *page, const struct python_view *view) {
    static const struct text_column columns[] = {
        {"share", CELL_NUMBER},
        {"total", CELL_NUMBER},
        {"on CPU", CELL_NUMBER},
        {"line", CELL_NAME},
    };
    struct text_table table = TEXT_TABLE(columns);
    const struct python_line *lines = view->lines.items;
    size_t count = MIN(view->lines.count, LINE_ROWS);
    bool calls_libraries = false;
    for (size_t i = 0; i < count; i++)
        calls_libraries |= lines[i].user.function && lines[i].user.file != lines[i].innermost.file;
    if (!calls_libraries)
        return;
    page_heading(page, "Your own lines", "with the libraries that they call");
    for (const struct python_line *line = lines; line < lines + count; line++) {
        AUTO_FREE char *code = line->user.function ? describe_code(&line->user) : NULL;
        if (code)
            TABLE_ADD_ROW(&table, units_percent(line->total_ns, view->total_ns).text,
                          units_duration(line->total_ns).text,
                          units_percent(line->on_cpu_ns, line->total_ns).text, code);
    }
    text_table_print(&table, page);
}

void print_python(const struct page *page, const struct analysis *analysis) {
    const struct python_view *view = &analysis->python;
    if (!view->threads.count) {
        page_heading(page, "Hot Python functions", NULL);
        print_why_empty(page, analysis, "python");
        return;
    }
    AUTO_FREE char *remark =
        must_format("%s sampled in %zu %s: %s on the CPU, %s waiting", units_duration(view->total_ns).text,
                    view->counted_threads, plural(view->counted_threads, "thread", "threads"),
                    units_percent(view->on_cpu_ns, view->total_ns).text,
                    units_percent(view->total_ns - view->on_cpu_ns, view->total_ns).text);
    page_heading(page, "Hot Python functions", remark);
    if (!view->functions.count)
        page_paragraph(page, PAGE_INDENT, PAGE_PLAIN, "None: the profile lacks the stacks of its samples.");
    print_functions(page, view);
    print_idle_threads(page, view);
    print_user_lines(page, view);
}

static void print_idle_lines(const struct page *page, const struct analysis *analysis) {
    static const struct text_column columns[] = {
        {"share", CELL_NUMBER},
        {"about", CELL_NUMBER},
        {"samples", CELL_NUMBER},
        {"Python line", CELL_NAME},
    };
    const struct gpu_time *total = &analysis->gpu.total;
    AUTO_FREE char *remark = must_format("%s in all gaps", units_duration(total->idle_ns).text);
    page_heading(page, "GPU idle time by Python line", remark);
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
    if (total->queued_idle_ns > total->idle_ns / 10)
        page_paragraph(page, PAGE_INDENT, PAGE_FAINT,
                       "For %s of the idle time the next work was already launched.",
                       units_percent(total->queued_idle_ns, total->idle_ns).text);
}

static void add_gap_row(struct text_table *table, const struct analysis *analysis, const struct gap *gap,
                        int64_t start_ns, int64_t device) {
    int64_t origin_ns = analysis->process->start_ns;
    AUTO_FREE char *code = gap->samples ? describe_code(line_subject(&gap->line)) : NULL;
    AUTO_FREE char *samples =
        gap->samples ? must_format("%jd/%jd", (intmax_t)gap->line.samples, (intmax_t)gap->samples) : NULL;
    TABLE_ADD_ROW(table, units_duration(gap->duration_ns).text,
                  analysis->gpu.devices.count > 1 ? describe_id(device).text : NULL,
                  origin_ns > 0 ? units_duration(start_ns - origin_ns).text : NULL, samples,
                  code ? code : why_gap_has_no_line(analysis));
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
    AUTO_FREE char *note = must_format(
        "until %s%s", shown, gap->queued_ns > gap->duration_ns / 2 ? ", which was already launched" : "");
    text_table_add_note(table, note);
}

void print_idle(const struct page *page, const struct analysis *analysis) {
    static const struct text_column columns[] = {
        {"length", CELL_NUMBER},  {"GPU", CELL_NUMBER},       {"at", CELL_NUMBER},
        {"samples", CELL_NUMBER}, {"Python line", CELL_NAME},
    };
    const struct idle_view *view = &analysis->idle;
    if (!analysis->gpu.total.all_events)
        return;
    if (view->gaps.count)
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
