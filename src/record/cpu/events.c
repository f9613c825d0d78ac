/* Shares out perf events, whose rings take locked memory and whose work slows a thread that switches. */

#include "base/clock.h"
#include "record/cpu/watch.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/param.h>

/* Up to this many threads have their switches recorded even before they first run. */
#define FEW_THREADS 256
#define IDLE_NS (250 * MILLISECOND_NS)
#define SWITCH_RING_BYTES (32 << 10)
#define LEAST_SWITCH_RING_BYTES (8 << 10)
/* A sample takes 64 KiB, so the largest ring bridges 128 ms in which gputap gets no CPU. */
#define SAMPLE_RING_BYTES (2 << 20)
#define SAMPLE_BYTES_PER_PROCESS (16 << 20)
#define MAX_SHORTAGE 5
#define SHORTAGE_INTERVAL_NS (10 * MILLISECOND_NS)
/* With both events a switch costs up to 7 µs more. A thread may make 2,500 a second, and 250 in a burst. */
#define SWITCH_PRICE_NS (400 * MICROSECOND_NS)
#define MAX_SPEEDUP 8
#define MAX_DEBT_NS (100 * MILLISECOND_NS)
#define LONGEST_PAUSE_NS (500 * MILLISECOND_NS)

/* Each step halves the rings. The limits are gputap's, so all processes share it. */
static atomic_int shortage;

static void note_failure(struct watch *watch) {
    static _Atomic int64_t last_ns;
    if (errno == ESRCH)
        return;
    watch->lacked_events |= shortage == MAX_SHORTAGE;
    int64_t before_ns = last_ns;
    if (shortage < MAX_SHORTAGE && watch->now_ns - before_ns > SHORTAGE_INTERVAL_NS &&
        atomic_compare_exchange_strong(&last_ns, &before_ns, watch->now_ns))
        shortage++;
}

static size_t sample_ring_bytes(size_t threads) {
    size_t size = SAMPLE_RING_BYTES;
    while (size > (256 << 10) && size * threads > SAMPLE_BYTES_PER_PROCESS)
        size /= 2;
    return MAX(MIN(size, (size_t)SAMPLE_RING_BYTES >> shortage), PERF_LEAST_SAMPLE_RING);
}

static void close_samples(struct watch *watch, struct watched_thread *thread) {
    watch->sampled_threads -= thread->samples.page != NULL;
    snapshots_unlink(&thread->link);
    perf_close(&thread->samples);
}

void events_close(struct watch *watch, struct watched_thread *thread) {
    close_samples(watch, thread);
    perf_close(&thread->switches);
}

static void provide_samples(struct watch *watch, struct watched_thread *thread) {
    /* The time between two pauses can be shorter than the usual period. */
    double scale = watch->now_ns < thread->budget.scale_until_ns ? thread->budget.scale : 1;
    int64_t period_ns = (int64_t)((double)watch->period_ns / MIN(scale, MAX_SPEEDUP));
    thread->weight_ns = (int64_t)((double)period_ns * scale);
    if (thread->samples.page && thread->period_ns == period_ns &&
        thread->samples.size <= sample_ring_bytes(watch->sampled_threads))
        return;
    close_samples(watch, thread);
    thread->period_ns = period_ns;
    if (perf_open_samples(&thread->samples, thread->tid, sample_ring_bytes(watch->sampled_threads + 1),
                          thread->period_ns, watch->access == PERF_WITH_KERNEL) < 0) {
        note_failure(watch);
        return;
    }
    watch->sampled_threads++;
    samples_link_python(watch, thread);
}

void events_provide(struct watch *watch, struct watched_thread *thread) {
    if (watch->access == PERF_NO_ACCESS || thread->budget.paused_ns)
        return;
    bool is_active = thread->active_ns && watch->now_ns - thread->active_ns < IDLE_NS;
    bool has_plenty = !shortage && watch->threads.count <= FEW_THREADS;
    if (!is_active && shortage)
        events_close(watch, thread);
    if (is_active || thread->samples.page)
        provide_samples(watch, thread);
    if (thread->switches.page || !(is_active || has_plenty))
        return;
    if (perf_open_switches(&thread->switches, thread->tid,
                           has_plenty ? SWITCH_RING_BYTES : LEAST_SWITCH_RING_BYTES) < 0)
        note_failure(watch);
    else if (!waits_still_holds(watch, thread))
        waits_end(watch, thread, thread->seen_ns);
}

void events_ration(struct watch *watch, struct watched_thread *thread, const struct schedule *before) {
    struct switch_budget *budget = &thread->budget;
    if (!budget->debt_ns)
        budget->indebted_ns = thread->seen_ns;
    int64_t switches = thread->schedule.switches - before->switches;
    /* Time in the run queue pays for nothing: the thread gets no work done in it. */
    int64_t paid_ns = watch->now_ns - thread->seen_ns - (thread->schedule.queued_ns - before->queued_ns);
    bool is_charged = thread->switches.page || thread->samples.page;
    budget->debt_ns =
        MAX(budget->debt_ns + (is_charged ? switches * SWITCH_PRICE_NS : 0) - MAX(paid_ns, 0), 0);
    if (is_charged && budget->debt_ns > MAX_DEBT_NS) {
        /* Even a disabled event would slow each switch. */
        events_close(watch, thread);
        waits_end(watch, thread, watch->now_ns);
        budget->paused_ns = watch->now_ns;
        budget->debt_ns = MIN(budget->debt_ns, LONGEST_PAUSE_NS);
    } else if (budget->paused_ns && !budget->debt_ns) {
        int64_t on_ns = MAX(budget->paused_ns - budget->indebted_ns, 1);
        *budget =
            (struct switch_budget){.scale = (double)(watch->now_ns - budget->indebted_ns) / (double)on_ns,
                                   .scale_until_ns = watch->now_ns + 2 * on_ns};
    }
}
