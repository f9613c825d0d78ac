/* The thread that runs the steps waits for the GIL, which another one holds. */

#include "diagnose/host/delay.h"

#define MIN_PERCENT 6

static void name_holder(struct finding *finding, const struct delay *delay) {
    AUTO(tally_free) struct tally sums = {0};
    const struct python_thread *holder = NULL;
    EACH_DELAY (row, delay)
        if (row->place.blamed_tid &&
            delay_is_mostly(delay, *TALLY_ROW(&sums, int64_t, row->place.blamed_tid) += row->delay_ns))
            holder = python_view_thread(&delay->analysis->python, row->place.blamed_tid);
    if (holder)
        finding_add_evidence(finding, "gil_ns", holder->gil_ns, NULL,
                             "Thread %u%s%s%s held the GIL for %s of its time", holder->tid,
                             holder->name ? " (" : "", holder->name ?: "", holder->name ? ")" : "",
                             units_percent(holder->gil_ns, holder->total_ns).text);
    else if (sums.rows.count > 1)
        finding_add_evidence(finding, "threads", (int64_t)sums.rows.count, NULL,
                             "%zu threads took turns at the GIL", sums.rows.count);
}

/* Threads that all do the job's work may share the GIL as they like, and so may one that mostly sleeps. */
static bool holds_up_a_loop(const struct delay *delay) {
    const struct analysis *analysis = delay->analysis;
    if (delay->on_gpu || analysis->steps.steps.count || process_has_events(analysis->process, "torch"))
        return true;
    return !delay_is_mostly(delay, delay_below(delay, "threading.py", "_bootstrap")) &&
           delay_of(analysis, DELAY_NONE).total_ns >= delay->span_ns / 10 &&
           delay_matters(delay, delay->total_ns, MIN_PERCENT_WITHOUT_GPU);
}

static void inspect(const struct analysis *analysis, struct findings *findings) {
    struct delay delay = delay_of(analysis, DELAY_GIL);
    if (!delay_matters(&delay, delay.total_ns, MIN_PERCENT) || !holds_up_a_loop(&delay))
        return;
    struct finding finding = delay_finding(
        &delay,
        must_format("Another Python thread holds the GIL that the %s needs",
                    delay.on_gpu ? "thread which launches GPU work" : "job's main loop"),
        must_strdup("Move that thread's work to a process (`multiprocessing`, `ProcessPoolExecutor`), or "
                    "into code that releases the GIL. Each operator gives the GIL up and waits 5 ms to get "
                    "it back, so until then `sys.setswitchinterval(0.0001)` wins part of the time."));
    delay_blame(&finding, &delay, SIDE_BLAMED, "of the wait was for code");
    name_holder(&finding, &delay);
    delay_report(findings, &gil_contention_rule, &finding, &delay, "waits");
}

const struct rule gil_contention_rule = {
    .name = "gil_contention", .sources = RULE_SOURCES("python"), .inspect = inspect};
