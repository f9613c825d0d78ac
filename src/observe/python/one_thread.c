/* The sampler, for a caller that picks its own threads and moments. */

#include "base/clock.h"
#include "observe/python/functions.h"
#include "observe/python/sampler_internal.h"

const struct python_layout *python_sampler_layout(const struct python_sampler *sampler) {
    return &sampler->runtime.layout;
}

const struct python_thread_state *python_sampler_find_thread(struct python_sampler *sampler, pid_t tid) {
    sampler->pages_left = SAMPLE_BUDGET_PAGES;
    LIST_EACH (thread, &sampler->threads)
        if (thread->task.tid == tid &&
            python_thread_state_is_current(&sampler->reader, &sampler->runtime.layout, &thread->state))
            return &thread->state;
    return NULL;
}

bool python_sampler_read_thread(struct python_sampler *sampler, const struct python_thread_state *state,
                                struct python_frames *frames) {
    python_frame_list *list = &sampler->picked_frames;
    sampler->pages_left = SAMPLE_BUDGET_PAGES;
    if (!python_stack_reader_read(&sampler->stacks, state->address, clock_now_ns(), list))
        return false;
    bool is_cut = sampler->stacks.chain.is_cut;
    *frames = (struct python_frames){list->items, list->count - is_cut, is_cut};
    return true;
}

bool python_sampler_name_frames(struct python_sampler *sampler, const struct python_raw_frame *raw,
                                size_t count, struct python_frames *frames) {
    python_frame_list *list = &sampler->picked_frames;
    sampler->pages_left = SAMPLE_BUDGET_PAGES;
    if (!python_stack_reader_name(&sampler->stacks, raw, count, clock_now_ns(), list))
        return false;
    *frames = (struct python_frames){list->items, list->count, false};
    return true;
}

void python_sampler_describe(const struct python_sampler *sampler, struct python_frame *frame) {
    python_functions_describe(&sampler->stacks.functions, frame);
}
