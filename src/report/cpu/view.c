#include "report/cpu/view.h"

#include "store/cursor.h"
#include "store/rows.h"

#include <stdlib.h>
#include <sys/param.h>

/* A thread that wanted a CPU for less than one part in this many of its time is idle. */
#define IDLE_PARTS 200

static int compare_threads(const void *left, const void *right) {
    const struct cpu_thread *a = left, *b = right;
    return compare_numbers(a->is_idle, b->is_idle)
               ?: compare_numbers(b->time.on_cpu_ns + b->time.queued_ns, a->time.on_cpu_ns + a->time.queued_ns)
                      ?: compare_numbers(a->time.tid, b->time.tid);
}

static void add_threads(struct cpu_view *view, const struct analysis *analysis,
                        const struct row_list *names) {
    struct tally name_ids = {0};
    for (EACH_ROW(const struct thread_row, row, names))
        *TALLY_ROW(&name_ids, uint32_t, row->tid) = row->name;
    for (EACH_ROW(const struct cpu_thread_row, row, &analysis->summary.tables[TABLE_CPU_THREADS])) {
        if (row->is_probe) {
            view->probe_ns += row->on_cpu_ns;
            continue;
        }
        bool is_idle = row->on_cpu_ns + row->queued_ns < row->watched_ns / IDLE_PARTS &&
                       row->tid != analysis->process->pid;
        *LIST_APPEND(&view->threads) = (struct cpu_thread){
            .time = *row,
            .name = names_text_or_null(&analysis->names, *TALLY_ROW(&name_ids, uint32_t, row->tid)),
            .is_idle = is_idle,
        };
        view->busy_threads += !is_idle;
        view->span_ns = MAX(view->span_ns, row->watched_ns);
        view->on_cpu_ns += row->on_cpu_ns;
        view->queued_ns += row->queued_ns;
        view->blocked_ns += is_idle ? 0 : row->blocked_ns;
    }
    rows_sort(view->threads.items, view->threads.count, sizeof *view->threads.items, compare_threads);
    LIST_EACH (thread, &view->threads)
        *TALLY_ROW(&view->threads_by_tid, struct cpu_thread *, thread->time.tid) = thread;
    tally_free(&name_ids);
}

void cpu_view_build(struct cpu_view *view, const struct analysis *analysis) {
    *view = (struct cpu_view){0};
    if (!analysis->summary.tables[TABLE_CPU_THREADS].count)
        return;
    struct row_list names = {0};
    view->has_failed =
        cursor_load(analysis->profile, analysis->process_index, TABLE_THREADS, &names, &view->error) < 0 ||
        native_tree_load(&view->tree, analysis->profile, analysis->process_index, &analysis->names,
                         &view->error) < 0;
    add_threads(view, analysis, &names);
    free(names.items);
    if (view->has_failed) {
        profile_warn(analysis->profile, must_strdup(view->error.message));
        return;
    }
    cpu_view_add_functions(view, &analysis->summary.tables[TABLE_CPU_SUMMARY]);
    cpu_view_add_waits(view, &analysis->summary.tables[TABLE_CPU_SUMMARY]);
}

struct cpu_thread *cpu_view_thread(const struct cpu_view *view, uint32_t tid) {
    struct cpu_thread **found = TALLY_FIND(&view->threads_by_tid, struct cpu_thread *, tid);
    return found ? *found : NULL;
}

void cpu_view_free(struct cpu_view *view) {
    tally_free(&view->threads_by_tid);
    free(view->threads.items);
    free(view->functions.items);
    free(view->libraries.items);
    free(view->waits.items);
    native_tree_free(&view->tree);
}
