/* One process's native functions, threads and waits. */

#include "base/cleanup.h"
#include "report/cpu/parts.h"
#include "report/text_table.h"
#include "report/wording.h"

#include <string.h>
#include <sys/param.h>

#define FUNCTION_ROWS 8
#define LIBRARIES_NAMED 6
#define THREAD_ROWS 6
#define WAIT_ROWS 5
/* A row or a remark needs one part in this many. */
#define NOTABLE_PARTS 100
#define NOTABLE_WAIT_PARTS 20

static void remark_on_share(const struct page *page, int64_t part, int64_t whole, const char *text) {
    if (part > whole / NOTABLE_PARTS)
        page_paragraph(page, PAGE_INDENT, PAGE_FAINT, "%s %s", units_percent(part, whole).text, text);
}

static void print_caveats(const struct page *page, const struct cpu_view *view) {
    int64_t whole = view->sampled_ns;
    remark_on_share(page, view->cut_ns, whole, "of the stacks were too deep, and lack their outer frames.");
    remark_on_share(page, view->failed_ns, whole, "of the stacks could not be unwound to their end.");
    remark_on_share(
        page, view->python_ns[PYTHON_MERGE_LIKELY], whole,
        "of the stacks have Python frames that are only likely: read before and after the sample.");
    remark_on_share(page, view->python_ns[PYTHON_MERGE_MISSING], whole,
                    "of the stacks lack their Python frames.");
    if (whole < view->on_cpu_ns / 10 * 8)
        remark_on_share(page, view->on_cpu_ns - whole, view->on_cpu_ns, "of the CPU time is in no sample.");
}

/* The user's Python line, or else the caller, with its share where it has not nearly all. */
static char *describe_origin(const struct cpu_function *function) {
    const struct native_node *node = function->user_line ?: function->caller;
    if (!node)
        return NULL;
    AUTO_FREE char *name = node->row.kind == NATIVE_FRAME_PYTHON
                               ? describe_file_line(node->code.file, node->code.line)
                               : native_name_shorten(node->code.function);
    int64_t ns = function->user_line ? function->user_line_ns : function->caller_ns;
    if (ns > function->self_ns / 10 * 9)
        return must_strdup(name);
    return must_format("%s %s", units_percent(ns, function->self_ns).text, name);
}

/* A function without a name means little without the nearest one that has. */
static char *describe_function(const struct cpu_function *function) {
    AUTO_FREE char *name = native_name_shorten(function->code.function);
    const char *offset = strstr(name, "+0x");
    bool names_caller =
        offset && function->user_line && function->caller && function->caller_ns > function->self_ns / 2;
    AUTO_FREE char *caller = names_caller ? native_name_shorten(function->caller->code.function) : NULL;
    return must_format("%s%s%s%s", offset ?: name, caller ? " in " : "", caller ?: "",
                       function->kernel_ns > function->self_ns / 2 ? " [kernel]" : "");
}

static void print_libraries(const struct page *page, const struct cpu_view *view) {
    char *parts[LIBRARIES_NAMED];
    const struct cpu_library *libraries = view->libraries.items;
    size_t count = 0;
    for (; count < MIN(view->libraries.count, LIBRARIES_NAMED) &&
           libraries[count].self_ns > view->sampled_ns / NOTABLE_PARTS;
         count++) {
        AUTO_FREE char *name = describe_library(libraries[count].name);
        parts[count] =
            must_format("%s %s", name, units_percent(libraries[count].self_ns, view->sampled_ns).text);
    }
    AUTO_FREE char *list = join_texts((const char *const *)parts, count, ", ");
    if (count > 1)
        page_paragraph(page, PAGE_INDENT, PAGE_PLAIN, "By library: %s.", list);
    while (count)
        free(parts[--count]);
}

static void print_functions(const struct page *page, const struct analysis *analysis,
                            const struct cpu_view *view) {
    static const struct text_column columns[] = {
        {"share", CELL_NUMBER},  {"self", CELL_NUMBER},  {"total", CELL_NUMBER},
        {"function", CELL_NAME}, {"library", CELL_TEXT}, {"called under", CELL_NAME},
    };
    AUTO_FREE char *remark =
        must_format("%s of CPU time in %s %s%s%s%s", units_duration(view->sampled_ns).text,
                    units_count(view->samples).text, plural(view->samples, "sample", "samples"),
                    view->kernel_ns ? ", " : "",
                    view->kernel_ns ? units_percent(view->kernel_ns, view->sampled_ns).text : "",
                    view->kernel_ns ? " in the kernel" : "");
    page_heading(page, "Hot native functions", view->samples ? remark : NULL);
    const struct source_info *source = process_find_source(analysis->process, "cpu");
    if (!view->functions.count) {
        page_paragraph(page, PAGE_INDENT, PAGE_PLAIN, "None: %s.",
                       view->has_failed ? view->error.message
                       : source && source->reason && view->on_cpu_ns > view->span_ns / NOTABLE_PARTS
                           ? source->reason
                           : "its threads ran too little to be sampled");
        return;
    }
    struct text_table table = TEXT_TABLE(columns);
    const struct cpu_function *functions = view->functions.items;
    for (size_t i = 0; i < MIN(view->functions.count, FUNCTION_ROWS) && functions[i].self_ns > 0; i++) {
        const struct cpu_function *function = &functions[i];
        AUTO_FREE char *shown = describe_function(function);
        AUTO_FREE char *library = describe_library(function->code.file);
        AUTO_FREE char *origin = describe_origin(function);
        TABLE_ADD_ROW(&table, units_percent(function->self_ns, view->sampled_ns).text,
                      units_duration(function->self_ns).text, units_duration(function->total_ns).text, shown,
                      library, origin);
    }
    text_table_print(&table, page);
    print_libraries(page, view);
    print_caveats(page, view);
}

static void print_threads(const struct page *page, const struct cpu_view *view) {
    static const struct text_column columns[] = {
        {"on CPU", CELL_NUMBER},   {"run queue", CELL_NUMBER}, {"blocked", CELL_NUMBER},
        {"switches", CELL_NUMBER}, {"thread", CELL_TEXT},
    };
    AUTO_FREE char *remark = must_format("%zu, which used %.2f cores", view->threads.count,
                                         (double)view->on_cpu_ns / (double)MAX(view->span_ns, 1));
    page_heading(page, "Threads", remark);
    struct text_table table = TEXT_TABLE(columns);
    size_t shown = MIN(view->busy_threads, THREAD_ROWS), idle = view->threads.count - view->busy_threads;
    for (const struct cpu_thread *thread = view->threads.items; thread < view->threads.items + shown;
         thread++) {
        const struct cpu_thread_row *time = &thread->time;
        AUTO_FREE char *name = describe_thread(thread);
        TABLE_ADD_ROW(&table, units_percent(time->on_cpu_ns, time->watched_ns).text,
                      units_percent(time->queued_ns, time->watched_ns).text,
                      units_percent(time->blocked_ns, time->watched_ns).text,
                      units_count(time->switches).text, name);
    }
    text_table_print(&table, page);
    if (shown < view->busy_threads)
        page_paragraph(page, PAGE_INDENT, PAGE_FAINT, "Left out: %zu less busy and %zu idle.",
                       view->busy_threads - shown, idle);
    else if (idle)
        page_paragraph(page, PAGE_INDENT, PAGE_FAINT, "Left out: %zu idle.", idle);
    if (view->probe_ns)
        page_paragraph(page, PAGE_INDENT, PAGE_FAINT, "Left out: gputap's own, with %s on the CPU.",
                       units_duration(view->probe_ns).text);
}

static void print_waits(const struct page *page, const struct cpu_view *view) {
    static const struct text_column columns[] = {
        {"share", CELL_NUMBER}, {"blocked", CELL_NUMBER}, {"thread", CELL_WORD}, {"at", CELL_NAME}};
    if (!view->waits.count || view->blocked_ns < view->span_ns / NOTABLE_WAIT_PARTS)
        return;
    page_heading(page, "Where threads blocked",
                 view->busy_threads < view->threads.count ? "without the idle ones" : NULL);
    struct text_table table = TEXT_TABLE(columns);
    const struct cpu_wait_place *places = view->waits.items;
    for (size_t i = 0;
         i < MIN(view->waits.count, WAIT_ROWS) && places[i].blocked_ns > view->blocked_ns / NOTABLE_PARTS;
         i++) {
        AUTO_FREE char *place = describe_wait_place(&places[i]);
        AUTO_FREE char *who = places[i].threads == 1
                                  ? must_format("%u", places[i].tid)
                                  : must_format("%jd threads", (intmax_t)places[i].threads);
        AUTO_FREE char *time =
            must_format("%s%s", places[i].estimated_ns > places[i].blocked_ns / 10 ? "about " : "",
                        units_duration(places[i].blocked_ns).text);
        TABLE_ADD_ROW(&table, units_percent(places[i].blocked_ns, view->blocked_ns).text, time, who, place);
    }
    text_table_print(&table, page);
}

void cpu_print(const struct page *page, const struct analysis *analysis) {
    const struct source_info *source = process_find_source(analysis->process, "cpu");
    AUTO(cpu_view_free) struct cpu_view view;
    cpu_view_build(&view, analysis);
    if (view.threads.count) {
        print_functions(page, analysis, &view);
        print_threads(page, &view);
        print_waits(page, &view);
    } else if (source && source->state != SOURCE_OFF && !analysis->process->origin_file) {
        page_heading(page, "Hot native functions", NULL);
        print_why_empty(page, analysis, "cpu");
    }
}
