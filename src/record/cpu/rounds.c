/* One round over the threads: who has come and gone, and what the scheduler counted for each. */

#include "record/cpu/rounds.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "proc/threads.h"

#include <sys/param.h>
#include <sys/stat.h>

#define MAX_THREADS 8192
#define ROUND_INTERVAL_NS (2 * MILLISECOND_NS)
/* For a process in which nothing has run for a while. */
#define QUIET_INTERVAL_NS (10 * MILLISECOND_NS)
#define QUIET_NS (250 * MILLISECOND_NS)
/* For the stacks of blocked threads, in one round. Those left over come first in the next. */
#define LOOKS_BUDGET_NS (2 * MILLISECOND_NS)
#define LIST_INTERVAL_NS (100 * MILLISECOND_NS)
/* A new thread has its parent's name until it sets its own. */
#define NAMING_NS SECOND_NS
#define TIME_ROW_NS (50 * MILLISECOND_NS)
#define IDLE_TIME_ROW_NS SECOND_NS
/* A thread without events that has not run for this long is asked after only so often. */
#define DROWSY_NS (20 * MILLISECOND_NS)
/* 249 a second, which falls into step with no timer of the job's. With many cores busy, fewer. */
#define SAMPLE_PERIOD_NS 4016064
#define CORES_AT_FULL_RATE 16
#define LOAD_INTERVAL_NS (250 * MILLISECOND_NS)

static void read_name(struct watch *watch, struct watched_thread *thread) {
    struct process_status status;
    if (!thread->is_named && process_read_status(watch->process, thread->tid, &status))
        memcpy(thread->name, status.name, sizeof thread->name);
}

static void store_name(struct watch *watch, struct watched_thread *thread) {
    if (thread->is_named || !*thread->name)
        return;
    thread->is_named = true;
    struct cpu_record *record = record_add(&watch->records, RECORD_THREAD);
    record->thread.tid = thread->tid;
    memcpy(record->thread.name, thread->name, sizeof record->thread.name);
}

static void store_time(struct watch *watch, struct watched_thread *thread, int64_t end_ns) {
    const struct schedule *from = &thread->stored_schedule, *to = &thread->schedule;
    if (end_ns <= thread->stored_ns)
        return;
    read_name(watch, thread);
    if (end_ns - thread->found_ns >= NAMING_NS)
        store_name(watch, thread);
    record_add(&watch->records, RECORD_TIME)->time = (struct cpu_time_row){
        .start_ns = thread->stored_ns,
        .end_ns = end_ns,
        .measured_ns = end_ns - thread->stored_ns,
        .on_cpu_ns = to->on_cpu_ns - from->on_cpu_ns,
        .queued_ns = to->queued_ns - from->queued_ns,
        .switches = to->switches - from->switches,
        .tid = thread->tid,
    };
    watch->on_cpu_ns += to->on_cpu_ns - from->on_cpu_ns;
    thread->stored_schedule = *to;
    thread->stored_ns = end_ns;
}

static int compare_tids(const void *left, const void *right) {
    return *(const pid_t *)left - *(const pid_t *)right;
}

static void add_thread(struct watch *watch, pid_t tid) {
    struct watched_thread thread = {.tid = tid, .schedule_fd = -1, .needs_look = true};
    if (!schedule_read(watch->process, tid, &thread.schedule_fd, &thread.schedule)) {
        cleanup_close(&thread.schedule_fd);
        return;
    }
    thread.stored_schedule = thread.schedule;
    thread.explained_queued_ns = thread.schedule.queued_ns;
    thread.found_ns = thread.stored_ns = thread.seen_ns = watch->now_ns;
    *LIST_APPEND(&watch->threads) = thread;
    watch->code.is_in_doubt = true;
    watch->active_ns = watch->now_ns;
}

static void find_new_threads(struct watch *watch) {
    /* The folder has a link for each thread. */
    struct stat folder;
    if (fstatat(watch->process->dir_fd, "task", &folder, 0) < 0 ||
        ((folder.st_nlink == watch->threads.count + 2 || watch->threads.count == MAX_THREADS) &&
         watch->now_ns - watch->listed_ns < LIST_INTERVAL_NS))
        return;
    watch->listed_ns = watch->now_ns;
    pid_list tids = {0};
    pids_in_folder(watch->process->dir_fd, "task", &tids);
    size_t known = watch->threads.count;
    LIST_EACH (tid, &tids)
        if (watch->threads.count < MAX_THREADS &&
            !(known && bsearch(tid, watch->threads.items, known, sizeof *watch->threads.items, compare_tids)))
            add_thread(watch, *tid);
    if (watch->threads.count > known)
        qsort(watch->threads.items, watch->threads.count, sizeof *watch->threads.items, compare_tids);
    free(tids.items);
}

static void let_go(struct watch *watch, struct watched_thread *thread) {
    waits_end(watch, thread, thread->seen_ns);
    store_time(watch, thread, thread->seen_ns);
    store_name(watch, thread);
    events_close(watch, thread);
    cleanup_close(&thread->schedule_fd);
    python_history_free(&thread->history);
}

static void visit(struct watch *watch, struct watched_thread *thread) {
    int64_t now_ns = watch->now_ns;
    struct schedule before = thread->schedule;
    bool was_idle = thread->active_ns <= thread->stored_ns;
    /* So that what it does after a long rest is not spread over the rest. */
    if (was_idle && now_ns - thread->stored_ns > TIME_ROW_NS && perf_unread(&thread->switches))
        store_time(watch, thread, thread->seen_ns);
    waits_follow(watch, thread);
    samples_take(watch, thread);
    if (!thread->is_gone) {
        events_ration(watch, thread, &before);
        events_provide(watch, thread);
    }
    thread->seen_ns = now_ns;
    watch->active_ns = MAX(watch->active_ns, thread->active_ns);
    if (now_ns - thread->stored_ns >=
        (thread->active_ns > thread->stored_ns ? TIME_ROW_NS : IDLE_TIME_ROW_NS))
        store_time(watch, thread, now_ns);
}

static void visit_threads(struct watch *watch, bool is_last) {
    size_t kept = 0;
    LIST_EACH (thread, &watch->threads) {
        bool is_drowsy = !thread->switches.page && !thread->samples.page && thread->phase == PHASE_WAITING &&
                         watch->now_ns - thread->active_ns > DROWSY_NS;
        if (is_last || !is_drowsy || watch->now_ns - thread->seen_ns > DROWSY_NS)
            visit(watch, thread);
        if (is_last || thread->is_gone)
            let_go(watch, thread);
        else if (&watch->threads.items[kept++] != thread)
            watch->threads.items[kept - 1] = *thread;
    }
    watch->threads.count = kept;
}

static void look_at_blocked_threads(struct watch *watch) {
    int64_t deadline_ns = clock_now_ns() + LOOKS_BUDGET_NS;
    for (size_t tried = 0; tried < watch->threads.count && !watch->is_backed_up; tried++) {
        struct watched_thread *thread = &watch->threads.items[watch->next_look++ % watch->threads.count];
        if (!thread->needs_look)
            continue;
        waits_look(watch, thread);
        if (clock_now_ns() > deadline_ns)
            return;
    }
}

/* It slows down at once, and speeds up only when the load has clearly fallen. */
static void choose_period(struct watch *watch) {
    int64_t elapsed_ns = watch->now_ns - watch->load_ns;
    if (elapsed_ns < LOAD_INTERVAL_NS)
        return;
    int64_t needed_ns = (watch->on_cpu_ns - watch->load_on_cpu_ns) / (elapsed_ns / 1000) * SAMPLE_PERIOD_NS /
                        CORES_AT_FULL_RATE / 1000;
    watch->period_ns = MAX(watch->period_ns / (watch->period_ns > 4 * needed_ns ? 2 : 1), SAMPLE_PERIOD_NS);
    while (watch->period_ns < needed_ns)
        watch->period_ns *= 2;
    watch->load_ns = watch->now_ns;
    watch->load_on_cpu_ns = watch->on_cpu_ns;
}

static void begin_round(struct watch *watch) {
    int64_t now_ns = clock_now_ns();
    watch->gap_ns = watch->now_ns ? now_ns - watch->now_ns : 0;
    watch->now_ns = now_ns;
    watch->wait_credit_ns = MIN(watch->wait_credit_ns + (watch->gap_ns ?: SECOND_NS), SECOND_NS);
    choose_period(watch);
}

int64_t rounds_make(struct watch *watch) {
    int64_t spent_ns = -clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    begin_round(watch);
    find_new_threads(watch);
    visit_threads(watch, false);
    look_at_blocked_threads(watch);
    spent_ns += clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    /* Uneven, so that it cannot fall into step with the job's loop; and slower when it takes long. */
    int64_t interval_ns = MAX(ROUND_INTERVAL_NS, MIN(2 * spent_ns, spent_ns + 2 * ROUND_INTERVAL_NS));
    if (watch->now_ns - watch->active_ns > QUIET_NS)
        interval_ns = MAX(interval_ns, QUIET_INTERVAL_NS);
    return watch->now_ns + interval_ns * 3 / 4 + rand_r(&watch->random_state) % (interval_ns / 2);
}

void rounds_finish(struct watch *watch) {
    begin_round(watch);
    visit_threads(watch, true);
    free(watch->threads.items);
}
