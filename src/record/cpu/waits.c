/* Follows a thread on and off the CPU. Switch records give each wait its exact edges. Without them, a wait
 * lasts from the first look that finds the thread blocked to the last. */

#include "base/clock.h"
#include "record/cpu/watch.h"

#include <sys/param.h>

/* A process may store 20,000 short waits without a stack each second, and as many in a burst. */
#define SHORT_WAIT_NS MILLISECOND_NS
#define SHORT_WAIT_PRICE_NS (50 * MICROSECOND_NS)
/* With less room than this left in its ring, the kernel may have dropped a thread's last switches. */
#define LEAST_ROOM_BYTES 64

static void begin_wait(struct watched_thread *thread, int64_t start_ns, enum cpu_wait_kind kind,
                       bool is_exact) {
    thread->phase = PHASE_WAITING;
    thread->wait =
        (struct cpu_wait_row){.start_ns = start_ns, .queued_ns = -1, .tid = thread->tid, .kind = kind};
    thread->has_exact_start = is_exact;
    thread->needs_look = kind == CPU_WAIT_BLOCKED;
    thread->look_gap_ns = 0;
}

void waits_end(struct watch *watch, struct watched_thread *thread, int64_t end_ns) {
    bool was_waiting = thread->phase == PHASE_WAITING;
    thread->phase = PHASE_UNKNOWN;
    thread->needs_look = true;
    if (!was_waiting)
        return;
    struct cpu_wait_row *wait = &thread->wait;
    wait->end_ns = MAX(end_ns, wait->start_ns);
    int64_t duration_ns = wait->end_ns - wait->start_ns;
    if (wait->kind == CPU_WAIT_PREEMPTED)
        wait->queued_ns = duration_ns;
    wait->unseen_ns =
        thread->has_exact_start ? MAX(thread->look_gap_ns - duration_ns, 0) : thread->look_gap_ns;
    bool has_price = !wait->stack_id && duration_ns < SHORT_WAIT_NS;
    if (watch->is_backed_up || (has_price && watch->wait_credit_ns <= 0)) {
        watch->dropped++;
        return;
    }
    watch->wait_credit_ns -= has_price ? SHORT_WAIT_PRICE_NS : 0;
    record_add(&watch->records, RECORD_WAIT)->wait = *wait;
    watch->events++;
}

/* The waits that ended in one round. */
struct endings {
    int64_t preempted_ns;
    size_t blocked, last_blocked; /* the second is its place among the records */
    int64_t count;
    bool is_complete, overflowed;
};

static void take_resumption(struct watch *watch, struct watched_thread *thread, int64_t time_ns,
                            struct endings *endings) {
    size_t place = watch->records.count;
    endings->count++;
    waits_end(watch, thread, time_ns);
    thread->phase = PHASE_RUNNING;
    thread->needs_look = false;
    if (place == watch->records.count) {
        endings->is_complete = false;
    } else if (thread->wait.kind == CPU_WAIT_PREEMPTED) {
        endings->preempted_ns += thread->wait.queued_ns;
    } else {
        endings->blocked++;
        endings->last_blocked = place;
    }
}

static struct endings take_switches(struct watch *watch, struct watched_thread *thread) {
    size_t unread = perf_unread(&thread->switches);
    bool overflowed = unread && unread + LEAST_ROOM_BYTES > thread->switches.size;
    struct endings endings = {.is_complete = !overflowed, .overflowed = overflowed};
    const struct perf_record *record = &watch->record;
    while (unread) {
        unread -= perf_take(&thread->switches, &watch->record);
        int64_t time_ns = record->time_ns + watch->clock_offset_ns;
        if (record->kind == PERF_RESUMED) {
            take_resumption(watch, thread, time_ns, &endings);
        } else if (record->kind == PERF_BLOCKED || record->kind == PERF_PREEMPTED) {
            waits_end(watch, thread, thread->seen_ns);
            begin_wait(thread, time_ns, record->kind == PERF_BLOCKED ? CPU_WAIT_BLOCKED : CPU_WAIT_PREEMPTED,
                       true);
        } else if (record->kind == PERF_MAPPED) {
            code_map_note_change(&watch->code, record->address, record->size);
        }
    }
    if (overflowed) {
        thread->phase = PHASE_UNKNOWN;
        thread->needs_look = true;
    }
    return endings;
}

/* The kernel sums up a thread's time in the run queue. What is new in that sum, less the preemptions, is the
 * delay after the wake-ups: one wait's own, where only one has ended. */
static void explain_queueing(struct watch *watch, struct watched_thread *thread,
                             const struct endings *endings) {
    bool is_in_step = thread->switches.page && !perf_unread(&thread->switches);
    if (is_in_step && endings->is_complete && endings->blocked == 1 && thread->explained_queued_ns >= 0) {
        struct cpu_wait_row *wait = &watch->records.items[endings->last_blocked].wait;
        int64_t delay_ns = thread->schedule.queued_ns - thread->explained_queued_ns - endings->preempted_ns;
        wait->queued_ns = MIN(MAX(delay_ns, 0), wait->end_ns - wait->start_ns);
    }
    thread->explained_queued_ns = is_in_step ? thread->schedule.queued_ns : -1;
}

void waits_follow(struct watch *watch, struct watched_thread *thread) {
    bool is_told = thread->switches.page;
    if (is_told && thread->phase == PHASE_WAITING && !perf_unread(&thread->switches))
        return;
    struct endings endings = take_switches(watch, thread);
    struct schedule before = thread->schedule;
    thread->is_gone = !schedule_read(watch->process, thread->tid, &thread->schedule_fd, &thread->schedule);
    explain_queueing(watch, thread, &endings);
    if (endings.overflowed || thread->budget.paused_ns)
        watch->dropped += MAX(thread->schedule.switches - before.switches - endings.count, 0);
    bool has_switched = before.switches != thread->schedule.switches;
    if (has_switched || before.on_cpu_ns != thread->schedule.on_cpu_ns)
        thread->active_ns = watch->now_ns;
    if (!is_told && (has_switched || thread->phase != PHASE_WAITING))
        waits_end(watch, thread, thread->seen_ns);
}

bool waits_still_holds(struct watch *watch, struct watched_thread *thread) {
    struct schedule now;
    return !perf_unread(&thread->switches) &&
           schedule_read(watch->process, thread->tid, &thread->schedule_fd, &now) &&
           now.switches == thread->schedule.switches;
}

void waits_look(struct watch *watch, struct watched_thread *thread) {
    struct merged_stack stack;
    bool is_blocked = samples_read_blocked(watch, thread, &stack);
    /* Whatever it does next shows in its switches. */
    thread->needs_look = false;
    thread->active_ns = is_blocked || thread->phase == PHASE_WAITING ? thread->active_ns : watch->now_ns;
    if (!is_blocked)
        return;
    /* One that has not run since it was first seen has waited all along. */
    if (thread->phase != PHASE_WAITING)
        begin_wait(thread, thread->active_ns ? clock_now_ns() : thread->stored_ns, CPU_WAIT_BLOCKED, false);
    thread->needs_look = false;
    thread->look_gap_ns = thread->active_ns ? watch->gap_ns : 0;
    thread->wait.stack_id = stack.id;
    thread->wait.python = stack.python;
}
