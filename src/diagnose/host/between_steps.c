/* The host does other work, in stretches that are too long to be the pace of its launches. */

#include "diagnose/host/delay.h"

#define MIN_PERCENT 12
#define MIN_BUSY_CPU_PERCENT 90

/* One stall may be the job's start or end, unless it lies among steps and has a line. Within the model, a
 * first call also loads and tunes kernels. */
static bool is_lasting(const struct delay *delay) {
    const struct step_view *view = &delay->analysis->steps;
    if (!delay->worst)
        return false;
    bool recurs = delay->episodes >= MAX(2, (int64_t)view->steps.count / 2) &&
                  delay->worst->delay_ns <= delay->total_ns / 3 * 2;
    if (delay->cause != DELAY_HOST_WORK)
        return recurs && view->steps.count >= 2 &&
               (delay->cause == DELAY_RESTING || delay_has_one_place(delay));
    return recurs || (view->steps.count >= 2 && delay_top_line(delay, SIDE_OWN).total_ns > 0);
}

/* Nothing shows what a host without Python does between its steps. One that never leaves the CPU is not
 * resting. */
static bool never_rests(const struct analysis *analysis) {
    return !analysis->python.threads.count &&
           analysis_counter(analysis, "process.cpu_percent", 0).mean >= MIN_BUSY_CPU_PERCENT;
}

static const char *advise(const struct delay *delay, int64_t after_sync_ns, int64_t before_upload_ns) {
    if (delay->cause == DELAY_INNER_WORK)
        return "Move this work to the GPU or out of the model, or compute it once and keep the result.";
    if (delay_is_mostly(delay,
                        delay_below(delay, "torch/serialization.py", "") + delay_waiting(delay, WAIT_DISK)))
        return "Write in the background: copy the state to the host and hand it to a thread, as "
               "`torch.distributed.checkpoint.async_save` does. Or write less often.";
    if (delay_is_mostly(delay, delay_waiting(delay, WAIT_SLEEP)))
        return "The loop sleeps here. Drop the sleep, or move what it waits for to a background thread.";
    if (delay_is_mostly(delay, delay_waiting(delay, WAIT_INPUT) + delay_waiting(delay, WAIT_LOCK)))
        return "The loop waits here for another thread, process or server. Send the request from a "
               "background thread, and collect its answer a step later.";
    if (delay_is_mostly(delay, after_sync_ns))
        return "The GPU's own work would hide this. Run it after launching the step and before waiting for "
               "the result, on the step before's values. Or do it less often, or in another process.";
    if (delay_is_mostly(delay, before_upload_ns))
        return "If this makes the next batch, make it ahead in worker processes. Otherwise do it only every "
               "so many steps, or in another process.";
    return "Do it only every so many steps, make it cheaper, or hand it to another process. A thread helps "
           "only if the work releases the GIL.";
}

static struct finding describe(const struct delay *delay) {
    int64_t after_sync_ns = 0, before_upload_ns = 0;
    EACH_DELAY (row, delay) {
        after_sync_ns += row->place.blamed_name || row->place.blamed_stack_id ? row->delay_ns : 0;
        before_upload_ns += row->place.before_upload ? row->delay_ns : 0;
    }
    const char *name = delay_main_name(delay, SIDE_OWN);
    bool is_known = name || delay_top_line(delay, SIDE_OWN).total_ns > 0;
    const char *cause =
        !delay->on_gpu ? "The job does other work between its steps"
        : !is_known
            ? "The GPU stands idle for milliseconds at a time, while the host runs code that was not traced"
        : delay->cause == DELAY_INNER_WORK
            ? "The GPU stands idle in the middle of each step, while the host works alone"
            : "The GPU stands idle between steps, while the host does other work";
    struct finding finding = delay_finding(
        delay, name ? must_format("%s in `%s`", cause, name) : must_strdup(cause),
        must_format("%s%s",
                    is_known ? "" : "To find that code, record with Python stacks, or with `--with cpu`. ",
                    advise(delay, after_sync_ns, before_upload_ns)));
    delay_blame(&finding, delay, SIDE_OWN, "was spent");
    struct python_line wait = delay_top_line(delay, SIDE_BLAMED);
    if (delay_is_mostly(delay, after_sync_ns))
        finding_add_evidence(&finding, "after_sync_ns", after_sync_ns, &wait.user,
                             "Nothing is queued for %s of it, because the host has just waited for the GPU",
                             units_duration(after_sync_ns).text);
    return finding;
}

static void inspect(const struct analysis *analysis, struct findings *findings) {
    static const enum delay_cause causes[] = {DELAY_HOST_WORK, DELAY_INNER_WORK, DELAY_RESTING};
    struct delay best = {0};
    int64_t best_ns = 0;
    for (size_t i = 0; i < COUNT_OF(causes); i++) {
        if (causes[i] == DELAY_RESTING && !never_rests(analysis))
            continue;
        struct delay delay = delay_of(analysis, causes[i]);
        /* What only some steps do is `slow_step`'s. */
        int64_t cost_ns = delay.total_ns - delay_in_slow_steps(&delay, NULL);
        cost_ns -= delay.cause == DELAY_INNER_WORK ? starved_backward_ns(analysis) : 0;
        if (cost_ns > best_ns && is_lasting(&delay) &&
            delay_matters(&delay, cost_ns, delay.on_gpu ? MIN_PERCENT : MIN_PERCENT_WITHOUT_GPU)) {
            best = delay;
            best_ns = cost_ns;
        }
    }
    if (!best_ns)
        return;
    best.total_ns = best_ns;
    best.skips_slow_steps = true;
    struct finding finding = describe(&best);
    delay_report(findings, &between_steps_rule, &finding, &best, "pauses");
}

const struct rule between_steps_rule = {.name = "between_steps", .inspect = inspect};
