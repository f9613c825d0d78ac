#include "export/stacks.h"

#include "store/cursor.h"

const char *const stack_kind_names[STACK_KINDS] = {
    [FLAME_GPU] = "gpu", [FLAME_HOST] = "host",       [FLAME_PYTHON] = "python",
    [FLAME_CPU] = "cpu", [FLAME_OFF_CPU] = "off-cpu", [FLAME_MEMORY] = "memory"};

static int has_rows(const struct export_job *job, enum table_id table, struct error *err) {
    for (EACH_PROCESS(process, job)) {
        struct cursor *cursor = cursor_open(job->profile, process, table, CURSOR_ANY_ORDER);
        bool found = cursor_next(cursor);
        if (cursor_close(cursor, err) < 0)
            return -1;
        if (found)
            return 1;
    }
    return 0;
}

int stacks_exist(const struct export_job *job, enum flame_kind kind, struct error *err) {
    static const enum table_id tables[STACK_KINDS] = {
        [FLAME_GPU] = TABLE_GPU_EVENTS,        [FLAME_HOST] = TABLE_SPANS,
        [FLAME_PYTHON] = TABLE_PYTHON_SAMPLES, [FLAME_CPU] = TABLE_CPU_SAMPLES,
        [FLAME_OFF_CPU] = TABLE_CPU_TIMES,     [FLAME_MEMORY] = TABLE_MEMORY_EVENTS};
    return has_rows(job, tables[kind], err) ?: kind == FLAME_HOST ? has_rows(job, TABLE_API_CALLS, err) : 0;
}

int stacks_choose(const struct export_job *job, enum flame_kind *kind_ret, struct error *err) {
    static const char *const rows[] = {[FLAME_GPU] = "GPU work",
                                       [FLAME_HOST] = "traced calls or ranges",
                                       [FLAME_PYTHON] = "Python samples",
                                       [FLAME_CPU] = "native samples",
                                       [FLAME_OFF_CPU] = "waits of threads",
                                       [FLAME_MEMORY] = "GPU allocations"};
    const enum flame_kind order[] = {job->stacks, FLAME_GPU,     FLAME_PYTHON, FLAME_HOST,
                                     FLAME_CPU,   FLAME_OFF_CPU, FLAME_MEMORY};
    /* A snapshot's few annotations are not what it is for. */
    if (!job->chooses_stacks && job->range.count &&
        process_is_snapshot(export_process(job, job->range.first))) {
        *kind_ret = FLAME_MEMORY;
        return 0;
    }
    for (size_t i = !job->chooses_stacks; i < COUNT_OF(order); i++) {
        int found = stacks_exist(job, *kind_ret = order[i], err);
        if (found > 0 && job->chooses_stacks && i)
            return error_set(err, "the profile has no %s; try --stacks %s", rows[job->stacks],
                             stack_kind_names[order[i]]);
        if (found)
            return found < 0 ? -1 : 0;
    }
    return error_set(err, "the profile has no GPU work, calls or Python samples to make stacks of; "
                          "`gputap report` says why");
}
