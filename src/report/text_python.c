/* One process's Python code, as sampled. */

#include "base/cleanup.h"
#include "report/text_report.h"
#include "report/text_table.h"
#include "report/wording.h"

#include <sys/param.h>

#define FUNCTION_ROWS 8
#define LINE_ROWS 5
#define IDLE_THREADS_NAMED 3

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
