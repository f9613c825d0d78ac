/* Turns what a thread's stack held at one instant into a merged stack. */

#include "base/clock.h"
#include "record/cpu/watch.h"

#define LIST_INTERVAL_NS (10 * MILLISECOND_NS)
/* With more samples than this since the last reading, the thread has run too far for readings to tell. */
#define MAX_SAMPLES_PER_READING 4

static const struct python_thread_state *find_state(struct watch *watch,
                                                    const struct watched_thread *thread) {
    struct python_sampler *python = watch->merger.python;
    const struct python_thread_state *state = python ? python_sampler_find_thread(python, thread->tid) : NULL;
    if (state || !python || watch->now_ns - watch->python_listed_ns < LIST_INTERVAL_NS)
        return state;
    watch->python_listed_ns = watch->now_ns;
    python_sampler_list_threads(python);
    return python_sampler_find_thread(python, thread->tid);
}

void samples_link_python(struct watch *watch, struct watched_thread *thread) {
    const struct python_thread_state *state = find_state(watch, thread), *linked = &thread->link.state;
    thread->runs_python = state;
    if (state && watch->snapshots && (state->address != linked->address || state->pthread != linked->pthread))
        snapshots_link(watch->snapshots, thread->samples.fd, state, &thread->link);
}

static bool read_python(struct watch *watch, const struct watched_thread *thread,
                        struct python_frames *frames) {
    const struct python_thread_state *state = find_state(watch, thread);
    return state && python_sampler_read_thread(watch->merger.python, state, frames);
}

/* `side` serves where there is no snapshot. Returns whether the sample lacks its Python frames. */
static bool store_sample(struct watch *watch, struct watched_thread *thread, struct python_side side) {
    struct perf_record *record = &watch->record;
    int64_t time_ns = record->time_ns + watch->clock_offset_ns;
    code_map_refresh(&watch->code);
    unwind(&watch->code, record->registers, &record->stack, &watch->stack);
    struct python_frames frames;
    if (snapshots_take(watch->snapshots, &thread->link, record->time_ns, &frames))
        side = (struct python_side){PYTHON_MERGE_EXACT, frames, false};
    struct merged_stack stack = merger_add(&watch->merger, &watch->stack, &side);
    record_add(&watch->records, RECORD_SAMPLE)->sample = (struct cpu_sample_row){
        .time_ns = time_ns,
        .weight_ns = thread->weight_ns,
        .tid = thread->tid,
        .stack_id = stack.id,
        .in_kernel = record->in_kernel,
        .python = stack.python,
    };
    watch->events++;
    return stack.python == PYTHON_MERGE_MISSING;
}

void samples_take(struct watch *watch, struct watched_thread *thread) {
    /* Samples that come later wait for the next round, so that each has a reading after it. */
    size_t unread = perf_unread(&thread->samples);
    struct python_frames frames;
    struct python_side side = {.certainty = PYTHON_MERGE_MISSING};
    if (unread >= PERF_STACK_BYTES && thread->runs_python && !thread->link.cookie &&
        read_python(watch, thread, &frames))
        side = python_history_add(&thread->history, &frames);
    if (unread / PERF_STACK_BYTES > MAX_SAMPLES_PER_READING)
        side.certainty = PYTHON_MERGE_MISSING;
    bool lacks_python = false;
    while (unread) {
        unread -= perf_take(&thread->samples, &watch->record);
        const struct perf_record *record = &watch->record;
        if (record->kind == PERF_LOST)
            watch->dropped += (int64_t)record->size;
        else if (record->kind == PERF_SAMPLED && (watch->is_backed_up || !record->registers.known))
            watch->dropped++;
        else if (record->kind == PERF_SAMPLED)
            lacks_python |= store_sample(watch, thread, side);
    }
    if (lacks_python)
        samples_link_python(watch, thread);
}

bool samples_read_blocked(struct watch *watch, struct watched_thread *thread, struct merged_stack *stack) {
    struct registers registers;
    int call;
    if (!schedule_read_blocked(watch->process, thread->tid, &registers, &call))
        return false;
    struct stack_copy copy = {.start = registers.values[REGISTER_SP],
                              .bytes = watch->blocked_stack,
                              .capacity = sizeof watch->blocked_stack};
    code_map_refresh(&watch->code);
    unwind(&watch->code, registers, &copy, &watch->stack);
    struct python_side side = {.certainty = PYTHON_MERGE_MISSING};
    if ((watch->stack.end != UNWIND_WHOLE || merger_sees_python(&watch->merger, &watch->stack)) &&
        read_python(watch, thread, &side.frames))
        side.certainty = PYTHON_MERGE_EXACT;
    if (!waits_still_holds(watch, thread))
        return false;
    *stack = merger_add(&watch->merger, &watch->stack, &side);
    stack->id = stack_add_system_call(&watch->merger.table, stack->id, call);
    return true;
}
