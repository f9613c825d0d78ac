/* The next batch is not ready when it is wanted. */

#include "diagnose/host/delay.h"

#define MIN_PERCENT 8
#define MAX_CANDIDATES 4
#define LOADER_FILE "torch/utils/data/dataloader.py"

enum loader { LOADER_RESTARTS, LOADER_IN_PROCESS, LOADER_WORKERS, LOADER_PRODUCER, LOADER_READS, LOADER_OWN };

static enum loader find_loader(const struct delay *delay) {
    const char *range = delay_main_name(delay, SIDE_OWN) ?: "";
    if (delay_is_mostly(delay, delay_below(delay, LOADER_FILE, "__iter__") +
                                   delay_below(delay, LOADER_FILE, "_shutdown_workers")))
        return LOADER_RESTARTS;
    if (delay_is_mostly(delay, delay_below(delay, LOADER_FILE, "_get_data")) ||
        strstr(range, "MultiProcessing"))
        return LOADER_WORKERS;
    if (delay_is_mostly(delay, delay_below(delay, LOADER_FILE, "")) || strstr(range, "SingleProcess"))
        return LOADER_IN_PROCESS;
    if (delay_is_mostly(delay, delay_waiting(delay, WAIT_LOCK) + delay_below(delay, "multiprocessing/", "")))
        return LOADER_PRODUCER;
    bool reads = delay_is_mostly(delay, delay_waiting(delay, WAIT_DISK) + delay_waiting(delay, WAIT_INPUT) +
                                            delay_waiting(delay, WAIT_SLEEP));
    return reads ? LOADER_READS : LOADER_OWN;
}

static char *advise(const struct delay *delay, enum loader loader) {
    /* How many times faster loading must become to keep up with the rest of the step. */
    int64_t rest_ns = MAX(delay->span_ns - delay->total_ns, 1);
    int64_t factor = MAX(2, MIN(howmany(delay->span_ns, rest_ns), 64));
    switch (loader) {
    case LOADER_RESTARTS:
        return must_strdup(
            "Pass `persistent_workers=True` to the `DataLoader`, and keep one loader for all epochs.");
    case LOADER_IN_PROCESS:
        return must_format("Give the `DataLoader` `num_workers=%" PRId64
                           "` or more%s, so that batches are made "
                           "during the step before. Each worker needs a free core.",
                           factor, delay->on_gpu ? " and `pin_memory=True`" : "");
    case LOADER_WORKERS:
        return must_format(
            "Raise `num_workers` %" PRId64 "-fold if there are free cores. If there are none, make "
            "each sample cheaper: decode and resize ahead of time%s. `prefetch_factor` only helps "
            "where batches take uneven times.",
            factor, delay->on_gpu ? ", or on the GPU" : "");
    case LOADER_PRODUCER:
        return must_format("Whatever fills this queue must become %" PRId64
                           " times as fast. Run more producers, "
                           "as processes if they compute in Python, or make each batch cheaper.",
                           factor);
    case LOADER_READS:
        return must_format("The loader mostly waits, so read ahead: let %" PRId64
                           " threads or more fill a queue "
                           "of batches, or keep the data on a local disk or in memory.",
                           factor);
    default:
        return must_format("Make the next batches while the step runs, in %" PRId64
                           " or more worker processes "
                           "that fill a queue, or prepare the data once ahead of time.",
                           factor);
    }
}

static bool is_loader_worker(const struct analysis *analysis) {
    for (EACH_ROW(const struct python_function, function, &analysis->python.functions))
        if (strcmp(function->code.function, "_worker_loop") == 0)
            return true;
    return false;
}

/* Workers are listed after the process that forked them. The texts of the line are `worker`'s. */
static const struct python_line *find_worker_line(const struct analysis *analysis, struct analysis *worker) {
    const struct manifest *manifest = profile_manifest(analysis->profile);
    size_t tried = 0;
    for (size_t i = analysis->process_index + 1; i < manifest->processes.count && tried < MAX_CANDIDATES;
         i++) {
        const struct process_info *process = &manifest->processes.items[i];
        if (process_has_gpu(process) || process_has_events(process, "steps") ||
            !process_has_events(process, "python"))
            continue;
        tried++;
        analysis_free(worker);
        if (analysis_build(worker, analysis->profile, i, &(struct error){0}) < 0 || !is_loader_worker(worker))
            continue;
        for (EACH_ROW(const struct python_line, line, &worker->python.lines))
            if (line->user.function && line->total_ns > worker->python.main_ns / 5)
                return line;
    }
    return NULL;
}

static void inspect(const struct analysis *analysis, struct findings *findings) {
    static const char *const causes[] = {
        [LOADER_RESTARTS] = "the `DataLoader` starts its workers anew",
        [LOADER_IN_PROCESS] = "the `DataLoader` has no workers, and makes each batch only when it is wanted",
        [LOADER_WORKERS] = "the `DataLoader`'s workers do not keep up",
        [LOADER_PRODUCER] = "the queue of batches runs empty",
        [LOADER_READS] = "each batch is fetched only when it is wanted",
        [LOADER_OWN] = "each batch is made only when it is wanted",
    };
    struct delay delay = delay_of(analysis, DELAY_DATA);
    if (!delay_matters(&delay, delay.total_ns, MIN_PERCENT) ||
        (!delay.on_gpu && !analysis->steps.steps.count && delay.total_ns > delay.span_ns / 10 * 9))
        return;
    enum loader loader = find_loader(&delay);
    struct finding finding = delay_finding(
        &delay, must_format("%s waits for data: %s", delay.on_gpu ? "The GPU" : "The job", causes[loader]),
        advise(&delay, loader));
    AUTO(analysis_free) struct analysis worker = {0};
    const struct python_line *line = loader == LOADER_WORKERS ? find_worker_line(analysis, &worker) : NULL;
    if (line) {
        finding.source = line->user;
        finding_add_evidence(&finding, "worker_ns", line->total_ns, &line->user,
                             "A worker spent %s of its time",
                             units_percent(line->total_ns, MAX(worker.python.main_ns, line->total_ns)).text);
    }
    delay_blame(&finding, &delay, SIDE_OWN, "of the wait was spent");
    int64_t disk_ns = delay_waiting(&delay, WAIT_DISK);
    if (disk_ns > delay.total_ns / 5)
        finding_add_evidence(&finding, "disk_ns", disk_ns, NULL, "For %s of it the loader waited for storage",
                             units_duration(disk_ns).text);
    delay_report(findings, &data_loading_rule, &finding, &delay, "waits");
}

const struct rule data_loading_rule = {.name = "data_loading", .inspect = inspect};
