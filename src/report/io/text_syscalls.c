/* One process's system calls. */

#include "report/io/view.h"
#include "report/text_table.h"
#include "report/wording.h"

#include <sys/param.h>

#define CALL_ROWS 8
#define RESTS_NAMED 4
#define UNFINISHED_NAMED 3
/* Any call may be under way at the end. One is worth a sentence from this long. */
#define STUCK_NS INT64_C(500000000)

static char *describe_call(const struct analysis *analysis, const struct syscall_summary_row *row) {
    const char *subject = syscall_subject(analysis, row);
    return must_format("%s%s%s", names_text(&analysis->names, row->name), subject ? " on " : "",
                       subject ? subject : "");
}

static char *describe_unfinished(const struct analysis *analysis, const struct syscall_summary_row *row,
                                 const char *where) {
    AUTO_FREE char *call = describe_call(analysis, row);
    AUTO_FREE char *others = must_format(", as %s %s more", plural(row->unfinished - 1, "was", "were"),
                                         units_count(row->unfinished - 1).text);
    return must_format("Thread %u%s was still in %s after %s%s%s.", row->unfinished_tid, where, call,
                       row->unfinished_began_before ? "all " : "", units_duration(row->unfinished_ns).text,
                       row->unfinished > 1 ? others : "");
}

/* Other threads rest by design, but the main one seldom does. */
static bool is_stuck(const struct analysis *analysis, const struct syscall_summary_row *row) {
    return row->unfinished && (row->unfinished_ns >= STUCK_NS || row->unfinished_began_before) &&
           (!syscall_is_rest(analysis, row) || row->unfinished_tid == analysis->process->pid);
}

static void print_rests(const struct page *page, const struct analysis *analysis,
                        const struct row_list *rows) {
    AUTO(tally_free) struct tally by_name = {0};
    for (EACH_ROW(const struct syscall_summary_row, row, rows))
        if (syscall_is_rest(analysis, row)) {
            struct syscall_summary_row *sum = TALLY_ROW(&by_name, struct syscall_summary_row, row->name);
            sum->name = row->name;
            syscall_summary_add(sum, row);
        }
    struct syscall_summary_row *rests = by_name.rows.items;
    rows_sort(rests, by_name.rows.count, sizeof *rests, syscall_summary_compare);
    char *parts[RESTS_NAMED] = {0};
    for (size_t i = 0; i < MIN(by_name.rows.count, RESTS_NAMED); i++)
        parts[i] = must_format("%s in %s (%s %s)", units_duration(rests[i].total_ns).text,
                               names_text(&analysis->names, rests[i].name), units_count(rests[i].count).text,
                               plural(rests[i].count, "call", "calls"));
    AUTO_FREE char *list = join_texts((const char *const *)parts, RESTS_NAMED, ", ");
    if (by_name.rows.count)
        page_paragraph(page, PAGE_INDENT, PAGE_FAINT, "Left out, as threads waiting for work: %s.", list);
    for (size_t i = 0; i < RESTS_NAMED; i++)
        free(parts[i]);
}

static void add_call_row(struct text_table *table, const struct analysis *analysis,
                         const struct syscall_summary_row *row) {
    AUTO_FREE char *failed =
        must_format("%s %s", units_count(row->failed).text, names_text(&analysis->names, row->error));
    AUTO_FREE char *others = must_format("%s others", units_count(row->merged).text);
    TABLE_ADD_ROW(table, units_duration(row->total_ns).text, units_count(row->count).text,
                  units_duration(row->max_ns).text, unless_zero(row->bytes, units_bytes).text,
                  row->failed ? failed : NULL, names_text(&analysis->names, row->name),
                  row->merged ? others : syscall_subject(analysis, row));
}

void print_syscalls(const struct page *page, const struct analysis *analysis,
                    const struct source_info *source) {
    static const struct text_column columns[] = {
        {"total", CELL_NUMBER},  {"calls", CELL_NUMBER}, {"longest", CELL_NUMBER},    {"bytes", CELL_NUMBER},
        {"failed", CELL_NUMBER}, {"call", CELL_WORD},    {"file or peer", CELL_PATH},
    };
    struct row_list rows = syscalls_by_subject(analysis);
    struct text_table table = TEXT_TABLE(columns);
    int64_t count = 0, working_ns = 0;
    for (EACH_ROW(const struct syscall_summary_row, row, &rows)) {
        count += row->count;
        if (syscall_is_rest(analysis, row))
            continue;
        working_ns += row->total_ns;
        if (table.rows.count < CALL_ROWS)
            add_call_row(&table, analysis, row);
    }
    AUTO_FREE char *remark =
        must_format("%s %s; %s over all threads, without waits for work", units_count(count).text,
                    plural(count, "call", "calls"), units_duration(working_ns).text);
    page_heading(page, "System calls", count ? remark : NULL);
    if (!count && source->state == SOURCE_ON && !source->dropped && analysis->capture_ended)
        page_paragraph(page, PAGE_INDENT, PAGE_PLAIN, "None: the process made no system call.");
    else if (!count)
        print_why_empty(page, analysis, "syscalls");
    text_table_print(&table, page);
    int named = 0;
    for (EACH_ROW(const struct syscall_summary_row, row, &rows))
        if (is_stuck(analysis, row) && named++ < UNFINISHED_NAMED) {
            AUTO_FREE char *sentence = describe_unfinished(analysis, row, "");
            page_paragraph(page, PAGE_INDENT, PAGE_PLAIN, "%s", sentence);
        }
    print_rests(page, analysis, &rows);
    if (count && source->dropped)
        page_paragraph(page, PAGE_INDENT, PAGE_ALERT, "%s more calls were dropped, the brief ones first.",
                       units_count(source->dropped).text);
    free(rows.items);
}

bool tell_stuck_call(const struct page *page, const struct analysis *analysis, const char *where) {
    for (EACH_ROW(const struct syscall_summary_row, row, &analysis->summary.tables[TABLE_SYSCALL_SUMMARY]))
        if (row->unfinished_ns >= STUCK_NS && !syscall_is_rest(analysis, row) &&
            (row->file || row->unfinished_tid == analysis->process->pid)) {
            AUTO_FREE char *sentence = describe_unfinished(analysis, row, where);
            page_paragraph(page, 0, PAGE_ALERT, "%s", sentence);
            return true;
        }
    return false;
}
