/* The source `cpu`. A thread of its own watches the process, and this stores what it hands on. */

#include "base/cleanup.h"
#include "base/clock.h"
#include "proc/time_namespace.h"
#include "record/cpu/namer.h"
#include "record/cpu/rounds.h"
#include "record/target.h"

#define POLL_INTERVAL_NS (5 * MILLISECOND_NS)
/* The other sources wait for this one to start, but not for a slow file system. */
#define LONGEST_START_NS SECOND_NS
#define RECORDS_PER_POLL 2000
#define MAX_BACKLOG 500000
/* Of the process's CPU time: more than this in threads that were never seen is worth a word. */
#define NOTABLE_UNSEEN_PERCENT 5
#define NOTABLE_UNSEEN_NS (50 * MILLISECOND_NS)

struct cpu_state {
    struct target *target;
    pthread_t thread;
    struct namer *namer;
    int64_t opened_ns;
    atomic_bool has_started, must_stop;
    char *lacks; /* what the source lacks, and why; or NULL */
    struct watch watch;

    /* For the target's thread alone. */
    record_list records;
    size_t stored;
    LIST(struct native_stack_row) functions; /* the fields that all frames of each share */
};

static void add_lack(char **lacks, const char *text) {
    AUTO_FREE char *before = *lacks;
    *lacks = before ? must_format("%s. Also, %s", before, text) : must_strdup(text);
}

static void open_python(struct cpu_state *state) {
    struct watch *watch = &state->watch;
    struct error err;
    if (python_sampler_open(watch->process, &watch->merger.python, &err) != PYTHON_FOUND)
        return;
    merger_find_interpreter(&watch->merger, &watch->code);
    if (!watch->merger.interpreter)
        add_lack(&state->lacks, "Python frames are not merged, because the program does not export the "
                                "interpreter's functions; link it with -rdynamic");
    else if (watch->access != PERF_NO_ACCESS &&
             !(watch->snapshots = snapshots_open(watch->merger.python, &err)))
        add_lack(&state->lacks, err.message);
}

/* Of all its threads, ended ones included; -1 once the process is gone. */
static int64_t read_process_cpu_ns(pid_t pid) {
    clockid_t clock;
    struct timespec time;
    if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) < 0)
        return -1;
    return time.tv_sec * SECOND_NS + time.tv_nsec;
}

static void note_what_was_missed(struct cpu_state *state, int64_t process_cpu_ns) {
    int64_t unseen_ns = process_cpu_ns - state->watch.on_cpu_ns;
    if (state->watch.lacked_events)
        add_lack(&state->lacks,
                 "some threads were not sampled, for want of locked memory or descriptors; raise "
                 "`ulimit -l` and `ulimit -n`, or record fewer processes");
    if (unseen_ns > NOTABLE_UNSEEN_NS && unseen_ns > process_cpu_ns / 100 * NOTABLE_UNSEEN_PERCENT) {
        AUTO_FREE char *text =
            must_format("%d%% of the CPU time is missing, from threads that lived too briefly",
                        (int)(100 * (double)unseen_ns / (double)process_cpu_ns));
        add_lack(&state->lacks, text);
    }
}

static void hand_on(struct cpu_state *state) {
    struct watch *watch = &state->watch;
    watch->is_backed_up = namer_put(state->namer, &watch->records) > MAX_BACKLOG;
    state->target->events[SOURCE_ID_CPU] = watch->events;
    state->target->dropped[SOURCE_ID_CPU] = watch->dropped;
}

static void *run_watcher(void *context) {
    struct cpu_state *state = context;
    struct watch *watch = &state->watch;
    struct error err;
    watch->access = perf_check_access(watch->process->pid, &err);
    if (watch->access != PERF_WITH_KERNEL)
        add_lack(&state->lacks, err.message);
    code_map_read(&watch->code);
    open_python(state);
    int64_t first_cpu_ns = read_process_cpu_ns(watch->process->pid);
    target_set_source(state->target, SOURCE_ID_CPU, SOURCE_ON, state->lacks, clock_now_ns(), 0);
    for (int rounds = 0; !state->must_stop; rounds++) {
        struct timespec next = clock_to_timespec(rounds_make(watch));
        hand_on(state);
        /* The first round finds the threads that run, and the second samples them. */
        state->has_started = rounds > 0;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
    }
    int64_t last_cpu_ns = read_process_cpu_ns(watch->process->pid);
    rounds_finish(watch);
    hand_on(state);
    note_what_was_missed(state, last_cpu_ns - first_cpu_ns);
    target_set_source(state->target, SOURCE_ID_CPU, SOURCE_ON, state->lacks, 0, watch->now_ns);
    return NULL;
}

static void store_function(struct cpu_state *state, const struct function_record *function) {
    struct spool_stream *stream = state->target->stream;
    *LIST_APPEND(&state->functions) = (struct native_stack_row){
        .address = function->address,
        .function = spool_intern_plain(stream, function->name),
        .file = function->file ? spool_intern_plain(stream, function->file) : 0,
        .kind = function->kind,
    };
    free(function->name);
    free(function->file);
}

static void store_record(struct cpu_state *state, const struct cpu_record *record) {
    struct spool_stream *stream = state->target->stream;
    if (record->kind == RECORD_FUNCTION) {
        store_function(state, &record->function);
    } else if (record->kind == RECORD_NODE) {
        struct native_stack_row row = state->functions.items[record->node.function - 1];
        row.id = record->node.id;
        row.parent_id = record->node.parent_id;
        row.line = record->node.line;
        spool_add_row(stream, TABLE_NATIVE_STACKS, &row);
    } else if (record->kind == RECORD_SAMPLE) {
        spool_add_row(stream, TABLE_CPU_SAMPLES, &record->sample);
    } else if (record->kind == RECORD_WAIT) {
        spool_add_row(stream, TABLE_CPU_WAITS, &record->wait);
    } else if (record->kind == RECORD_TIME) {
        spool_add_row(stream, TABLE_CPU_TIMES, &record->time);
    } else {
        target_name_thread(state->target, record->thread.tid, record->thread.name);
    }
}

static int64_t poll_cpu(void *context, int64_t now_ns) {
    struct cpu_state *state = context;
    if (state->stored == state->records.count) {
        state->stored = state->records.count = 0;
        namer_take(state->namer, &state->records);
    }
    for (int i = 0; i < RECORDS_PER_POLL && state->stored < state->records.count; i++)
        store_record(state, &state->records.items[state->stored++]);
    return now_ns + POLL_INTERVAL_NS;
}

static void free_state(struct cpu_state *state) {
    if (state->namer)
        namer_finish(state->namer, &state->records);
    while (state->stored < state->records.count)
        store_record(state, &state->records.items[state->stored++]);
    struct watch *watch = &state->watch;
    snapshots_close(watch->snapshots);
    python_sampler_close(watch->merger.python);
    stack_table_free(&watch->merger.table);
    code_map_free(&watch->code);
    free(watch->records.items);
    free(state->records.items);
    free(state->functions.items);
    free(state->lacks);
    free(state);
}

static int check_schedule(const struct process *process, struct error *err) {
    AUTO_CLOSE int fd = -1;
    struct schedule schedule;
    if (schedule_read(process, process->pid, &fd, &schedule) && schedule.switches)
        return 0;
    if (process_program_ended(process))
        return error_set(err, "the process ended, or ran exec, before it could be sampled");
    return error_set(
        err, "the kernel keeps no scheduler statistics; use one that is built with CONFIG_SCHED_INFO");
}

static void *open_cpu(struct target *target) {
    if (!target->settings->sources.wanted[SOURCE_ID_CPU])
        return NULL;
    struct cpu_state *state = must_calloc(1, sizeof *state);
    struct watch *watch = &state->watch;
    state->target = target;
    state->opened_ns = clock_now_ns();
    watch->process = watch->code.process = &target->process;
    watch->merger.table.records = &watch->records;
    watch->clock_offset_ns = time_namespace_offset_ns(NULL);
    struct error err;
    if (check_schedule(&target->process, &err) == 0) {
        state->namer = namer_start();
        if (state->namer && (errno = pthread_create(&state->thread, NULL, run_watcher, state)) == 0)
            return state;
        error_from_errno(&err, "cannot start a thread to sample process %d", target->process.pid);
    }
    target_set_source(target, SOURCE_ID_CPU, SOURCE_UNAVAILABLE, err.message, 0, 0);
    free_state(state);
    return NULL;
}

static bool is_starting(void *context) {
    const struct cpu_state *state = context;
    return !state->has_started && !state->must_stop && clock_now_ns() - state->opened_ns < LONGEST_START_NS;
}

static bool try_stop(void *context, int64_t now_ns) {
    (void)now_ns;
    ((struct cpu_state *)context)->must_stop = true;
    return true;
}

static void close_cpu(void *context) {
    struct cpu_state *state = context;
    state->must_stop = true;
    pthread_join(state->thread, NULL);
    free_state(state);
}

static void check_cpu(const struct process *process, check_list *checks) {
    struct error err;
    enum perf_access access = perf_check_access(process ? process->pid : 0, &err);
    check_add(checks, "cpu", access != PERF_NO_ACCESS,
              must_strdup(access == PERF_WITH_KERNEL ? "perf events are allowed" : err.message));
}

const struct feed cpu_feed = {.open = open_cpu,
                              .poll = poll_cpu,
                              .is_starting = is_starting,
                              .try_stop = try_stop,
                              .close = close_cpu,
                              .check = check_cpu};
