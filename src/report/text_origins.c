/* One process's operators, modules and traced Python calls, and where its kernels come from. */

#include "base/cleanup.h"
#include "base/text.h"
#include "report/text_report.h"
#include "report/text_table.h"
#include "report/wording.h"

#include <string.h>
#include <sys/param.h>

#define RANGE_ROWS 8
#define FEW_RANGE_ROWS 5
#define ORIGIN_ROWS 5
#define CHAIN_INDENT 18
/* Beside the line on sampled Python, ranges make a headline only with this share of the time. */
#define HEADLINE_PERCENT 25

static void print_ranges(const struct page *page, const struct analysis *analysis, enum range_kind kind,
                         const char *noun) {
    const struct row_list *rows = &analysis->origins.ranges[kind];
    const struct range *ranges = rows->items;
    if (!rows->count)
        return;
    bool by_self = kind == RANGE_OPERATOR;
    bool on_gpu = ranges[0].times->gpu_total_ns > 0;
    if (!on_gpu && kind == RANGE_OTHER && analysis->gpu.total.all_events)
        return;
    const struct text_column columns[] = {
        {"share", CELL_NUMBER},      {"on GPU", CELL_NUMBER}, {"host self", CELL_NUMBER},
        {"host total", CELL_NUMBER}, {"count", CELL_NUMBER},  {noun, CELL_TEXT},
    };
    AUTO_FREE char *title = must_format("%s time by %s", on_gpu ? "GPU" : "Host", noun);
    page_heading(page, title,
                 by_self ? "each without the operators within it" : "each with all that is within it");
    struct text_table table = TEXT_TABLE(columns);
    for (size_t i = 0; i < MIN(rows->count, kind <= RANGE_MODULE_CLASS ? RANGE_ROWS : FEW_RANGE_ROWS); i++) {
        const struct range_summary_row *times = ranges[i].times;
        int64_t gpu_ns = by_self ? times->gpu_self_ns : times->gpu_total_ns;
        if (on_gpu && !gpu_ns)
            break;
        TABLE_ADD_ROW(&table, on_gpu ? units_percent(gpu_ns, analysis->origins.gpu_ns).text : NULL,
                      on_gpu ? units_duration(gpu_ns).text : NULL, units_duration(times->self_ns).text,
                      units_duration(times->total_ns).text, units_count(times->count).text, ranges[i].name);
    }
    text_table_print(&table, page);
}

/* "forward (model.py:31) → aten::linear → aten::addmm → cudaLaunchKernel". */
static char *describe_chain(const struct origin *origin) {
    AUTO_FREE char *code = origin->code.function ? describe_code(&origin->code) : NULL;
    const char *outer = operator_shorten(origin->outer_operator), *inner = origin->operator_name;
    bool is_alone = origin->outer_operator == inner || (outer && inner && strcmp(outer, inner) == 0);
    const char *links[] = {code, origin->module, is_alone ? NULL : outer, inner, origin->call};
    return join_texts(links, COUNT_OF(links), " → ");
}

/* A live capture knows the line only of the launches that a sample fell in. */
static const struct kernel_origin_row *choose_origin(const struct row_list *rows) {
    for (EACH_ROW(const struct kernel_origin_row, row, rows))
        if (row->origin.frame | row->origin.operator_name)
            return row;
    return NULL;
}

/* The launches that a sample fell in have rows of their own. This joins them to their operator's, with the
 * frame that has most time. */
static struct kernel_origin_row join_sampled(const struct row_list *rows, const struct work_origin *chosen) {
    struct kernel_origin_row joined = {.origin = *chosen};
    for (EACH_ROW(const struct kernel_origin_row, row, rows)) {
        if (row->origin.operator_name != chosen->operator_name ||
            row->origin.outer_operator != chosen->outer_operator || row->origin.call != chosen->call)
            continue;
        joined.total_ns += row->total_ns;
        joined.origin.frame = joined.origin.frame ? joined.origin.frame : row->origin.frame;
    }
    return joined;
}

/* The code goes on a line of its own if only a sample saw it, or if the operators would be cut for it. */
static void add_chain(struct text_table *table, const struct page *page, const char *const cells[3],
                      struct origin origin, bool code_is_sampled) {
    AUTO_FREE char *whole = describe_chain(&origin), *note = NULL;
    if (origin.code.function && origin.operator_name &&
        (code_is_sampled || (int)text_width(whole) > page->width - CHAIN_INDENT)) {
        AUTO_FREE char *code = describe_code(&origin.code);
        note = must_format("%s %s", code_is_sampled ? "sampled in" : "in", code);
        origin.code.function = NULL;
    }
    AUTO_FREE char *chain = describe_chain(&origin);
    TABLE_ADD_ROW(table, cells[0], cells[1], cells[2], chain);
    text_table_add_note(table, note);
}

static void print_kernel_origins(const struct page *page, const struct analysis *analysis) {
    static const struct text_column columns[] = {
        {"#", CELL_NUMBER}, {"of its time", CELL_NUMBER}, {"samples", CELL_NUMBER}, {"from", CELL_NAME}};
    bool sampled = analysis->python.threads.count && !analysis->origins.ranges[RANGE_PYTHON].count;
    bool counts_samples = false;
    struct text_table table = TEXT_TABLE(columns);
    for (size_t i = 0; i < MIN(analysis->kernels.kernels.count, ORIGIN_ROWS); i++) {
        const struct kernel_summary_row *times = analysis->kernels.kernels.items[i].times;
        struct row_list rows = origins_of_kernel(&analysis->summary, times->name);
        const struct kernel_origin_row *row = choose_origin(&rows);
        if (!row)
            continue;
        bool by_samples = sampled && !row->origin.operator_name;
        struct kernel_origin_row shown = sampled && !by_samples ? join_sampled(&rows, &row->origin) : *row;
        struct units_text place = describe_id((int64_t)i + 1), samples = units_count(row->count),
                          share = units_percent(shown.total_ns, times->total_ns);
        add_chain(
            &table, page,
            (const char *[]){place.text, by_samples ? NULL : share.text, by_samples ? samples.text : NULL},
            origin_describe(&shown.origin, &analysis->names, &analysis->stacks), sampled);
        counts_samples |= by_samples;
    }
    if (table.rows.count)
        page_heading(page, "Where the top kernels are launched",
                     counts_samples ? "as far as a Python sample fell in the launch" : NULL);
    text_table_print(&table, page);
}

void print_origins(const struct page *page, const struct analysis *analysis) {
    print_kernel_origins(page, analysis);
    print_ranges(page, analysis, RANGE_OPERATOR, "operator");
    print_ranges(page, analysis, RANGE_MODULE_CLASS, "module");
    print_ranges(page, analysis, RANGE_ANNOTATION, "annotation");
    print_ranges(page, analysis, RANGE_OTHER, "range");
}

void print_traced_python(const struct page *page, const struct analysis *analysis) {
    static const struct text_column columns[] = {
        {"self", CELL_NUMBER},   {"total", CELL_NUMBER},  {"calls", CELL_NUMBER},
        {"on GPU", CELL_NUMBER}, {"function", CELL_TEXT}, {"defined at", CELL_PATH},
    };
    const struct row_list *rows = &analysis->origins.ranges[RANGE_PYTHON];
    page_heading(page, "Hot Python functions",
                 rows->count ? "wall time of traced calls, over all threads" : NULL);
    if (!rows->count)
        print_why_empty(page, analysis, "pycalls");
    struct text_table table = TEXT_TABLE(columns);
    for (size_t i = 0; i < MIN(rows->count, RANGE_ROWS); i++) {
        const struct range *range = (const struct range *)rows->items + i;
        AUTO_FREE char *place =
            range->code.line > 0 ? describe_file_line(range->code.file, range->code.line) : NULL;
        TABLE_ADD_ROW(&table, units_duration(range->times->self_ns).text,
                      units_duration(range->times->total_ns).text, units_count(range->times->count).text,
                      unless_zero(range->times->gpu_total_ns, units_duration).text, range->name, place);
    }
    text_table_print(&table, page);
}

void tell_host_time(const struct page *page, const struct overview *overview) {
    static const struct {
        enum range_kind kind;
        const char *noun;
    } kinds[] = {{RANGE_OPERATOR, "operator"},
                 {RANGE_PYTHON, "Python function"},
                 {RANGE_ANNOTATION, "annotation"},
                 {RANGE_OTHER, "range"}};
    const struct analysis *analysis = overview->typical;
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        const struct range *top = NULL;
        int64_t all_ns = 0;
        for (EACH_ROW(const struct range, range, &analysis->origins.ranges[kinds[i].kind])) {
            all_ns += range->times->self_ns;
            top = !top || range->times->self_ns > top->times->self_ns ? range : top;
        }
        bool is_minor = kinds[i].kind == RANGE_PYTHON ||
                        all_ns / HEADLINE_PERCENT < process_duration_ns(analysis->process) / 100;
        if (!top || all_ns <= 0 || (analysis->python.threads.count && is_minor))
            continue;
        AUTO_FREE char *where = describe_where(overview, analysis->process);
        AUTO_FREE char *name =
            top->code.function ? describe_code(&top->code) : text_fit(top->name, 70, TEXT_CUT_END);
        page_paragraph(page, 0, PAGE_STRONG, "The top %s%s is %s, with %s of the %s in %ss.", kinds[i].noun,
                       where, name, units_percent(top->times->self_ns, all_ns).text,
                       units_duration(all_ns).text, kinds[i].noun);
        return;
    }
}
