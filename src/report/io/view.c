#include "report/io/view.h"

#include "base/text.h"

#include <string.h>
#include <sys/param.h>

static struct row_list sum_syscalls(const struct analysis *analysis, bool by_subject) {
    struct tally sums = {0};
    for (EACH_ROW(const struct syscall_summary_row, row, &analysis->summary.tables[TABLE_SYSCALL_SUMMARY])) {
        uint32_t key[] = {row->name, row->file * by_subject, row->peer * by_subject,
                          row->merged && by_subject};
        struct syscall_summary_row *sum = TALLY_ROW(&sums, struct syscall_summary_row, key);
        sum->name = key[0];
        sum->file = key[1];
        sum->peer = key[2];
        sum->merged += row->merged * by_subject;
        syscall_summary_add(sum, row);
    }
    struct row_list rows = tally_take_rows(&sums);
    rows_sort(rows.items, rows.count, sizeof(struct syscall_summary_row), syscall_summary_compare);
    return rows;
}

struct row_list syscalls_by_subject(const struct analysis *analysis) {
    return sum_syscalls(analysis, true);
}

struct row_list syscalls_by_name(const struct analysis *analysis) {
    return sum_syscalls(analysis, false);
}

static int compare_ranges(const void *left, const void *right) {
    const struct range_summary_row *a = left, *b = right;
    int order = compare_numbers(b->total_ns, a->total_ns);
    return order ? order : compare_numbers(a->name, b->name);
}

struct row_list verbs_calls(const struct analysis *analysis) {
    struct row_list rows = {0};
    for (EACH_ROW(const struct range_summary_row, row, &analysis->summary.tables[TABLE_RANGE_SUMMARY]))
        if (row->kind == RANGE_OTHER && text_starts_with(names_text(&analysis->names, row->name), "ibv_"))
            *(struct range_summary_row *)row_list_append(&rows, sizeof *row) = *row;
    rows_sort(rows.items, rows.count, sizeof(struct range_summary_row), compare_ranges);
    return rows;
}

struct connection_summary_row connections_total(const struct analysis *analysis) {
    struct connection_summary_row total = {0};
    for (EACH_ROW(const struct connection_summary_row, row,
                  &analysis->summary.tables[TABLE_CONNECTION_SUMMARY])) {
        connection_summary_add(&total, row);
        total.merged += MAX(row->merged, 1);
    }
    return total;
}

const char *syscall_subject(const struct analysis *analysis, const struct syscall_summary_row *row) {
    return names_text_or_null(&analysis->names, row->file ? row->file : row->peer);
}

bool syscall_is_rest(const struct analysis *analysis, const struct syscall_summary_row *row) {
    /* By their beginnings. */
    static const char *const calls[] = {"futex",         "epoll_wait", "epoll_pwait",     "select",
                                        "pselect",       "nanosleep",  "clock_nanosleep", "restart_syscall",
                                        "pause",         "wait",       "accept",          "rt_sigtimedwait",
                                        "rt_sigsuspend", "sched_yield"};
    static const char *const quiet_files[] = {"anon_inode:", "pipe:[",    "socket:[",
                                              "unix:",       "/dev/pts/", "/dev/tty"};
    const char *name = names_text(&analysis->names, row->name), *subject = syscall_subject(analysis, row);
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        if (text_starts_with(name, calls[i]))
            return true;
    bool polls = strcmp(name, "poll") == 0 || strcmp(name, "ppoll") == 0;
    if (polls && !row->peer)
        return true;
    for (size_t i = 0; i < COUNT_OF(quiet_files) && subject; i++)
        if (text_starts_with(subject, quiet_files[i]))
            return polls || text_starts_with(name, "read") || text_starts_with(name, "recv");
    return false;
}
