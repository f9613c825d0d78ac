/* Samples a process for the live tests: dump_stacks PID SAMPLES INTERVAL_US. Prints one JSON object, with
 * each distinct stack once. Ends early if the process does. */

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/intern.h"
#include "observe/python/sampler.h"

#include <jansson.h>
#include <string.h>

struct dump {
    struct intern_table keys;
    json_t *stacks; /* in the order of the keys' ids */
    LIST(int) key;
    int64_t callback_ns;
};

static json_t *stack_to_json(const struct python_stack *stack) {
    json_t *frames = json_array();
    for (const struct python_frame *frame = stack->frames; frame < stack->frames + stack->depth; frame++) {
        json_t *entry =
            json_pack("{sI ss ss si si}", "id", (json_int_t)frame->function_id, "function", frame->function,
                      "file", frame->file, "first_line", frame->first_line, "line", frame->line);
        /* jansson refuses text that is not UTF-8. */
        if (!entry)
            abort();
        json_array_append_new(frames, entry);
    }
    return json_pack("{si ss sb sb sb si si so}", "tid", stack->tid, "thread_name", stack->thread_name,
                     "holds_gil", stack->holds_gil, "on_cpu", stack->on_cpu, "in_gc", stack->in_gc, "wait",
                     stack->wait, "count", 0, "frames", frames);
}

static void count_stack(void *context, const struct python_stack *stack) {
    struct dump *dump = context;
    int64_t start_ns = clock_now_ns();
    dump->key.count = 0;
    *LIST_APPEND(&dump->key) = stack->tid;
    *LIST_APPEND(&dump->key) = 8 * (int)stack->wait + 4 * stack->in_gc + 2 * stack->holds_gil + stack->on_cpu;
    for (size_t i = 0; i < stack->depth; i++) {
        *LIST_APPEND(&dump->key) = (int)stack->frames[i].function_id;
        *LIST_APPEND(&dump->key) = stack->frames[i].line;
    }
    bool is_new;
    uint32_t id = intern_add(&dump->keys, dump->key.items, dump->key.count * sizeof(int), &is_new);
    if (is_new && json_array_append_new(dump->stacks, stack_to_json(stack)) < 0)
        abort();
    json_t *count = json_object_get(json_array_get(dump->stacks, id - 1), "count");
    json_integer_set(count, json_integer_value(count) + 1);
    dump->callback_ns += clock_now_ns() - start_ns;
}

static int compare_durations(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

static json_t *take_samples(const struct process *process, struct python_sampler *sampler, size_t wanted,
                            int64_t interval_ns) {
    struct dump dump = {.stacks = json_array()};
    AUTO_FREE int64_t *durations_ns = must_calloc(wanted + 1, sizeof *durations_ns);
    size_t samples = 0, dropped = 0;
    int64_t total_ns = 0;
    for (bool has_ended = false; samples < wanted && !has_ended; samples++) {
        has_ended = process_program_ended(process);
        dump.callback_ns = 0;
        int64_t start_ns = clock_now_ns();
        dropped += python_sampler_sample(sampler, count_stack, &dump);
        durations_ns[samples] = clock_now_ns() - start_ns - dump.callback_ns;
        total_ns += durations_ns[samples];
        if (interval_ns)
            clock_sleep_ns(interval_ns);
    }
    qsort(durations_ns, samples, sizeof *durations_ns, compare_durations);
    intern_free(&dump.keys);
    free(dump.key.items);
    return json_pack("{ss ss sI sI sI sI so}", "search", "found", "version", python_sampler_version(sampler),
                     "samples", (json_int_t)samples, "dropped", (json_int_t)dropped, "median_ns",
                     (json_int_t)durations_ns[samples / 2], "total_ns", (json_int_t)total_ns, "stacks",
                     dump.stacks);
}

int main(int argc, char **argv) {
    if (argc != 4) {
        fputs("usage: dump_stacks PID SAMPLES INTERVAL_US\n", stderr);
        return 2;
    }
    struct error err;
    AUTO(process_close) struct process process;
    if (process_open(&process, (pid_t)strtol(argv[1], NULL, 10), &err) < 0 ||
        process_open_memory(&process, &err) < 0) {
        fprintf(stderr, "%s\n", err.message);
        return 1;
    }
    struct python_sampler *sampler;
    enum python_search search = python_sampler_open(&process, &sampler, &err);
    json_t *result;
    if (search == PYTHON_FOUND)
        result = take_samples(&process, sampler, strtoul(argv[2], NULL, 10),
                              strtol(argv[3], NULL, 10) * MICROSECOND_NS);
    else if (search == PYTHON_ABSENT)
        result = json_pack("{ss}", "search", "absent");
    else
        result = json_pack("{ss ss}", "search", "unsupported", "error", err.message);
    python_sampler_close(sampler);
    int status = json_dumpf(result, stdout, 0) < 0;
    json_decref(result);
    return status;
}
