/* The source `python`: samples become rows, and their stacks one shared tree. */

#include "base/clock.h"
#include "observe/python/sampler.h"
#include "record/target.h"
#include "store/row_list.h"

#include <stdlib.h>

/* GPU gaps are short, so naming the line behind one needs a faster beat than a CPU profile does. */
#define GPU_INTERVAL_NS MILLISECOND_NS
#define CPU_INTERVAL_NS (5 * MILLISECOND_NS)
/* But a job that launches this fast has gaps too short for any beat, and feels being read the most. */
#define FAST_LAUNCH_EVENTS_PER_MS 50
#define FAST_LAUNCH_INTERVAL_NS (4 * MILLISECOND_NS)
#define STANDBY_INTERVAL_NS (40 * MILLISECOND_NS)
/* A sample stands for the time since the one before, unless the recorder was kept from running. */
#define LONGEST_WEIGHT_NS (100 * MILLISECOND_NS)
/* Past this the tree is forgotten and its nodes are written again under new ids, so memory stays flat. */
#define MAX_REMEMBERED_NODES 200000

struct node_key {
    uint32_t parent_id, function_id;
    int32_t line;
};

struct python_state {
    struct target *target;
    struct python_sampler *sampler;
    struct tally nodes; /* the id of each node_key */
    int64_t start_ns, last_ns, next_ns, weight_ns, sampled_ns;
    unsigned random_state;
};

static uint32_t store_stack(struct python_state *state, const struct python_stack *stack) {
    struct spool_stream *stream = state->target->stream;
    if (state->nodes.rows.count > MAX_REMEMBERED_NODES)
        tally_free(&state->nodes);
    uint32_t parent_id = 0;
    for (const struct python_frame *frame = stack->frames; frame < stack->frames + stack->depth; frame++) {
        struct node_key key = {parent_id, frame->function_id, frame->line};
        uint32_t *id = TALLY_ROW(&state->nodes, uint32_t, key);
        if (!*id)
            *id = target_add_frame(state->target, (struct python_stack_row){
                                                      .parent_id = parent_id,
                                                      .function = spool_intern_plain(stream, frame->function),
                                                      .file = spool_intern_plain(stream, frame->file),
                                                      .first_line = frame->first_line,
                                                      .line = frame->line,
                                                  });
        parent_id = *id;
    }
    return parent_id;
}

static void store_sample(void *context, const struct python_stack *stack) {
    struct python_state *state = context;
    target_name_thread(state->target, stack->tid, stack->thread_name);
    spool_add_python_sample(state->target->stream, &(struct python_sample_row){
                                                       .time_ns = stack->time_ns,
                                                       .weight_ns = state->weight_ns,
                                                       .tid = stack->tid,
                                                       .stack_id = store_stack(state, stack),
                                                       .holds_gil = stack->holds_gil,
                                                       .on_cpu = stack->on_cpu,
                                                       .in_gc = stack->in_gc,
                                                       .wait = stack->wait,
                                                       .queued_ns = stack->queued_ns,
                                                   });
    state->target->events[SOURCE_ID_PYTHON]++;
}

static void *open_python(struct target *target) {
    if (!target->settings->sources.wanted[SOURCE_ID_PYTHON])
        return NULL;
    struct python_sampler *sampler;
    struct error err;
    enum python_search search = python_sampler_open(&target->process, &sampler, &err);
    if (search != PYTHON_FOUND) {
        if (process_program_ended(&target->process))
            error_set(&err, "the process ended, or ran exec, before it could be sampled");
        else if (search == PYTHON_ABSENT)
            error_set(&err, "the process does not run Python");
        target_set_source(target, SOURCE_ID_PYTHON, SOURCE_UNAVAILABLE, err.message, 0, 0);
        return NULL;
    }
    struct python_state *state = must_calloc(1, sizeof *state);
    *state = (struct python_state){.target = target, .sampler = sampler};
    pthread_mutex_lock(&target->info_lock);
    target->info.python_version = must_strdup(python_sampler_version(sampler));
    pthread_mutex_unlock(&target->info_lock);
    return state;
}

static int64_t choose_interval(const struct python_state *state) {
    const struct target *target = state->target;
    if (target->settings->is_standby)
        return STANDBY_INTERVAL_NS;
    if (!target->traces_gpu)
        return CPU_INTERVAL_NS;
    int64_t events = target->events[SOURCE_ID_KERNELS] + target->events[SOURCE_ID_CUDA];
    bool launches_fast = events > state->sampled_ns / MILLISECOND_NS * FAST_LAUNCH_EVENTS_PER_MS;
    return launches_fast ? FAST_LAUNCH_INTERVAL_NS : GPU_INTERVAL_NS;
}

static int64_t poll_python(void *context, int64_t now_ns) {
    struct python_state *state = context;
    if (now_ns < state->next_ns)
        return state->next_ns;
    if (!state->start_ns) {
        state->start_ns = state->last_ns = now_ns;
        target_set_source(state->target, SOURCE_ID_PYTHON, SOURCE_ON, NULL, now_ns, 0);
        return state->next_ns = now_ns + GPU_INTERVAL_NS / 2;
    }
    if (target_rests(state->target)) {
        state->last_ns = now_ns;
        return state->next_ns = now_ns + CPU_INTERVAL_NS;
    }
    state->weight_ns = now_ns - state->last_ns;
    state->sampled_ns += state->weight_ns;
    int64_t interval_ns = choose_interval(state);
    if (state->weight_ns > LONGEST_WEIGHT_NS + interval_ns) {
        state->target->dropped[SOURCE_ID_PYTHON] += state->weight_ns / interval_ns;
        state->weight_ns = interval_ns;
    }
    state->last_ns = now_ns;
    state->target->dropped[SOURCE_ID_PYTHON] +=
        (int64_t)python_sampler_sample(state->sampler, store_sample, state);
    /* Uneven, so that it cannot fall into step with the job's loop; and slower for a job with so many
     * threads that sampling would take over half of the time. */
    int64_t cost_ns = clock_now_ns() - now_ns;
    interval_ns = interval_ns > 2 * cost_ns ? interval_ns : 2 * cost_ns;
    state->next_ns = now_ns + interval_ns * 3 / 4 + rand_r(&state->random_state) % (interval_ns / 2);
    return state->next_ns;
}

static void close_python(void *context) {
    struct python_state *state = context;
    if (state->start_ns)
        target_set_source(state->target, SOURCE_ID_PYTHON, SOURCE_ON, NULL, 0, state->last_ns);
    python_sampler_close(state->sampler);
    tally_free(&state->nodes);
    free(state);
}

const struct feed python_feed = {.open = open_python, .poll = poll_python, .close = close_python};
