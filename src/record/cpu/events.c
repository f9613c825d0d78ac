/* Shares out perf events, whose rings take locked memory and whose work slows a thread that switches. */

#include "base/clock.h"
#include "record/cpu/watch.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/param.h>

/* Up to this many threads have their switches recorded even before they first run. */
#define FEW_THREADS 128
#define IDLE_NS (250 * MILLISECOND_NS)
#define SWITCH_RING_BYTES (32 << 10)
#define LEAST_SWITCH_RING_BYTES (8 << 10)
/* A sample takes 64 KiB, so the largest ring bridges 64 ms in which gputap gets no CPU. */
#define SAMPLE_RING_BYTES (2 << 20)
#define SAMPLE_BYTES_PER_PROCESS (16 << 20)
#define MAX_SHORTAGE 5
#define SHORTAGE_INTERVAL_NS (10 * MILLISECOND_NS)
/* So a thread may switch 4,000 times a second, and 400 more in a burst. */
#define SWITCH_PRICE_NS (250 * MICROSECOND_NS)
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
    thread->budget = (struct switch_budget){0};
}

static void provide_samples(struct watch *watch, struct watched_thread *thread) {
    if (thread->samples.page && thread->period_ns == watch->period_ns &&
        thread->samples.size <= sample_ring_bytes(watch->sampled_threads))
        return;
    close_samples(watch, thread);
    thread->period_ns = watch->period_ns;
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
    if (is_active ||
        (thread->samples.page && thread->samples.size > sample_ring_bytes(watch->sampled_threads)))
        provide_samples(watch, thread);
    if (thread->switches.page || !(is_active || has_plenty))
        return;
    if (perf_open_switches(&thread->switches, thread->tid,
                           has_plenty ? SWITCH_RING_BYTES : LEAST_SWITCH_RING_BYTES) < 0)
        note_failure(watch);
    else if (!waits_still_holds(watch, thread))
        waits_end(watch, thread, thread->seen_ns);
}

static void pause_events(struct watch *watch, struct watched_thread *thread) {
    perf_enable(&thread->samples, false);
    perf_enable(&thread->switches, false);
    thread->budget.paused_ns = watch->now_ns;
    thread->budget.debt_ns = MIN(thread->budget.debt_ns, LONGEST_PAUSE_NS);
    while (perf_take(&thread->switches, &watch->record))
        ;
    waits_end(watch, thread, watch->now_ns);
}

static void resume_events(struct watch *watch, struct watched_thread *thread) {
    struct switch_budget *budget = &thread->budget;
    int64_t on_ns = MAX(budget->paused_ns - budget->indebted_ns, 1);
    *budget = (struct switch_budget){.scale = (double)(watch->now_ns - budget->indebted_ns) / (double)on_ns,
                                     .scale_until_ns = watch->now_ns + 2 * on_ns};
    perf_enable(&thread->samples, true);
    perf_enable(&thread->switches, true);
    if (!waits_still_holds(watch, thread))
        waits_end(watch, thread, thread->seen_ns);
}

void events_ration(struct watch *watch, struct watched_thread *thread, int64_t switches, int64_t elapsed_ns) {
    struct switch_budget *budget = &thread->budget;
    if (!budget->debt_ns)
        budget->indebted_ns = watch->now_ns - elapsed_ns;
    bool is_charged = !budget->paused_ns && (thread->switches.page || thread->samples.page);
    budget->debt_ns = MAX(budget->debt_ns + (is_charged ? switches * SWITCH_PRICE_NS : 0) - elapsed_ns, 0);
    if (!budget->paused_ns && budget->debt_ns > MAX_DEBT_NS)
        pause_events(watch, thread);
    else if (budget->paused_ns && !budget->debt_ns)
        resume_events(watch, thread);
}
