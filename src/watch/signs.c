#include "watch/signs.h"

#include "base/text.h"
#include "record/metrics/metrics.h"
#include "store/json.h"
#include "store/summary/steps/rows.h"

#include <sys/param.h>

#define SAMPLES_IN_A_SHARE 20
#define BULK_BYTES_PER_S 1e6

static struct pace *find_pace(struct signs *signs, const char *args_text) {
    json_auto_t *args = json_loads(args_text ? args_text : "", 0, NULL);
    const char *kind = json_string_value(json_object_get(args, "kind"));
    /* The time of a prefill is that of its prompts. */
    if (kind && (strcmp(kind, step_kind_names[STEP_KIND_PREFILL]) == 0 ||
                 strcmp(kind, step_kind_names[STEP_KIND_MIXED]) == 0))
        return NULL;
    size_t index = 0;
    for (json_int_t size = json_integer_value(json_object_get(args, "batch_size"));
         size > 0 && index < PACE_COUNT - 1; size = size * 3 / 4)
        index++;
    if (!signs->paces[index]) {
        signs->paces[index] = must_calloc(1, sizeof(struct pace));
        signs->paces[index]->factor = signs->policy->slower;
        signs->paces[index]->steady_ns = signs->policy->steady_ns;
    }
    return signs->paces[index];
}

static void see_step(struct signs *signs, const struct recent_row *step) {
    int64_t start_ns = signs->trains && signs->follows_step ? signs->step_end_ns : step->span.start_ns;
    signs->follows_step = true;
    signs->tid = step->span.tid;
    signs->step_end_ns = step->span.end_ns;
    signs->last_steps_ns[1] = signs->last_steps_ns[0];
    signs->last_steps_ns[0] = step->span.end_ns - start_ns;
    struct pace *pace = find_pace(signs, step->args);
    if (!pace)
        return;
    pace_add(pace, step->span.end_ns, signs->last_steps_ns[0]);
    if (pace->usual_ns > 0)
        signs->usual_step_ns = (int64_t)pace->usual_ns;
}

static const struct python_stack_row *find_frame(const struct signs *signs, uint32_t id) {
    static const struct python_stack_row none;
    return id && id <= signs->recent.frames.count ? &signs->recent.frames.items[id - 1] : &none;
}

/* A thread that spins stays in one function, and one that polls is asleep. */
static void see_sample(struct signs *signs, const struct python_sample_row *sample) {
    const struct python_stack_row *frame = find_frame(signs, sample->stack_id),
                                  *before = find_frame(signs, signs->stack_id);
    bool has_moved =
        sample->on_cpu && (frame->function != before->function || frame->parent_id != before->parent_id);
    signs->moving_share += (has_moved - signs->moving_share) / SAMPLES_IN_A_SHARE;
    signs->novel_share +=
        ((sample->stack_id > signs->newest_stack_id) - signs->novel_share) / SAMPLES_IN_A_SHARE;
    signs->newest_stack_id = MAX(signs->newest_stack_id, sample->stack_id);
    if (sample->stack_id != signs->stack_id)
        signs->stack_since_ns = sample->time_ns;
    signs->stack_id = sample->stack_id;
}

static void see_counter(struct signs *signs, const struct counter_row *counter) {
    const char *name = recent_name(&signs->recent, counter->name);
    if (text_starts_with(name, "process.") && text_ends_with(name, "_bytes_per_s") &&
        counter->value >= BULK_BYTES_PER_S)
        signs->transfer_ns = clock_now_ns();
    bool is_own = strcmp(name, PROCESS_GPU_MEMORY) == 0;
    if (is_own && !signs->is_gpu_own) {
        signs->is_gpu_own = true;
        signs->gpu_sum = (struct counter_row){0};
    }
    if (!is_own && (signs->is_gpu_own || strcmp(name, ALL_USERS_MEMORY) != 0))
        return;
    if (counter->time_ns == signs->gpu_sum.time_ns) {
        signs->gpu_sum.value += counter->value;
        return;
    }
    signs->gpu_bytes = (int64_t)signs->gpu_sum.value;
    signs->gpu_sum = *counter;
}

void signs_add(struct signs *signs, enum table_id table, const void *row) {
    const struct recent_row *added = recent_add(&signs->recent, table, row);
    if (table == TABLE_SPANS && strcmp(recent_name(&signs->recent, added->span.category), STEP_CATEGORY) == 0)
        see_step(signs, added);
    else if (table == TABLE_PYTHON_SAMPLES && added->sample.tid == signs->tid)
        see_sample(signs, &added->sample);
    else if (table == TABLE_COUNTERS)
        see_counter(signs, &added->counter);
}

void signs_restart(struct signs *signs) {
    recent_free(&signs->recent);
    signs->stack_id = signs->newest_stack_id = 0;
    signs->follows_step = false;
    for (size_t i = 0; i < PACE_COUNT; i++)
        if (signs->paces[i])
            pace_interrupt(signs->paces[i]);
}

const struct pace *signs_find_slow_pace(const struct signs *signs) {
    const struct pace *latest = NULL;
    for (size_t i = 0; i < PACE_COUNT; i++) {
        const struct pace *pace = signs->paces[i];
        if (pace && pace->slow_ns > 0 && (!latest || pace->slow_since_ns > latest->slow_since_ns))
            latest = pace;
    }
    return latest;
}

int64_t signs_in_collective_since_ns(const struct signs *signs) {
    /* Not `broadcast` or `recv`, in which the ranks of an idle server wait for its first. */
    static const struct {
        const char *file_end, *function_start;
    } waits[] = {
        {"torch/distributed/distributed_c10d.py", "all_"},
        {"torch/distributed/distributed_c10d.py", "reduce"},
        {"torch/distributed/distributed_c10d.py", "barrier"},
        {"torch/autograd/graph.py", "_engine_run_backward"},
    };
    const struct python_stack_row *frame = find_frame(signs, signs->stack_id);
    for (size_t i = 0; i < COUNT_OF(waits); i++)
        if (text_ends_with(recent_name(&signs->recent, frame->file), waits[i].file_end) &&
            text_starts_with(recent_name(&signs->recent, frame->function), waits[i].function_start))
            return signs->stack_since_ns;
    return 0;
}

void signs_free(struct signs *signs) {
    recent_free(&signs->recent);
    for (size_t i = 0; i < PACE_COUNT; i++)
        free(signs->paces[i]);
}
