#pragma once

/* The state of the watcher's thread, which looks at every thread of one process every few milliseconds. */

#include "observe/cpu/perf_event.h"
#include "observe/cpu/schedule.h"
#include "observe/cpu/snapshots.h"
#include "record/cpu/python_history.h"

enum thread_phase { PHASE_UNKNOWN, PHASE_RUNNING, PHASE_WAITING };

/* Each switch of a thread costs it more while it has perf events, so one that switches very often gets them
 * only for a share of the time. */
struct switch_budget {
    int64_t debt_ns, indebted_ns; /* the second is since when */
    int64_t paused_ns;            /* since when; 0 while the events run */
    int64_t scale_until_ns;
    double scale; /* a sample after a pause also stands for those that were not taken */
};

struct watched_thread {
    pid_t tid; /* first: threads are sorted and found by it */
    bool is_gone, is_named;
    char name[32];
    int64_t found_ns, seen_ns, active_ns; /* when it was first and last looked at, and had last run */

    int schedule_fd;
    struct schedule schedule, stored_schedule; /* the latest, and that of the last time row */
    int64_t stored_ns;

    struct perf_ring switches;
    struct switch_budget budget;
    enum thread_phase phase;
    struct cpu_wait_row wait; /* while it waits */
    bool has_exact_start, needs_look;
    int64_t look_gap_ns;
    int64_t explained_queued_ns; /* how much of the schedule's queued_ns belongs to waits that are over */

    struct perf_ring samples;
    int64_t period_ns, weight_ns;
    struct snapshot_link link;
    struct python_history history;
    bool runs_python;
};

struct watch {
    const struct process *process;
    enum perf_access access;
    int64_t clock_offset_ns; /* from the kernel's CLOCK_MONOTONIC to gputap's */
    int64_t now_ns, gap_ns;  /* this round's start, and the time since the one before */
    int64_t active_ns;       /* when a thread had last run or started */
    int64_t period_ns;
    int64_t wait_credit_ns;
    int64_t listed_ns, python_listed_ns; /* when the threads were last listed */
    int64_t load_ns, load_on_cpu_ns;     /* when the period was last chosen, and on_cpu_ns then */
    size_t next_look;
    unsigned random_state;
    bool is_backed_up; /* records are not being stored as fast as they come */
    int64_t events, dropped, on_cpu_ns;
    LIST(struct watched_thread) threads;
    size_t sampled_threads;
    bool lacked_events; /* some thread ran without them for want of memory or descriptors */

    record_list records;
    struct code_map code;
    struct merger merger;
    struct snapshots *snapshots; /* or NULL */
    struct native_stack stack;
    struct perf_record record;
    uint8_t blocked_stack[512 << 10];
};

/* events.c */

/* Gives the thread the events that it should have now, and takes those that it should not. */
void events_provide(struct watch *watch, struct watched_thread *thread);
/* Charges the thread for its switches since the last round, when its schedule was `before`. */
void events_ration(struct watch *watch, struct watched_thread *thread, const struct schedule *before);
void events_close(struct watch *watch, struct watched_thread *thread);

/* samples.c */

void samples_take(struct watch *watch, struct watched_thread *thread);
/* Has the next samples come with the thread's Python frames, if it has any. */
void samples_link_python(struct watch *watch, struct watched_thread *thread);
/* Reads the stack of a thread that is blocked. False if it is not, or did not stay so. */
bool samples_read_blocked(struct watch *watch, struct watched_thread *thread, struct merged_stack *stack);

/* waits.c */

/* Brings the thread's schedule and waits up to date. */
void waits_follow(struct watch *watch, struct watched_thread *thread);
/* Reads the stack of a wait that has none yet. */
void waits_look(struct watch *watch, struct watched_thread *thread);
/* Ends the wait that is under way, if any. */
void waits_end(struct watch *watch, struct watched_thread *thread, int64_t end_ns);
/* Whether it has had no CPU since waits_follow. */
bool waits_still_holds(struct watch *watch, struct watched_thread *thread);
