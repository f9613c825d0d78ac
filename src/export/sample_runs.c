#include "export/sample_runs.h"

#include <stdlib.h>
#include <sys/param.h>

struct open_frame {
    const struct stack_node *node;
    int64_t start_ns;
};

struct thread_run {
    uint32_t tid, stack_id;
    int64_t end_ns;
    LIST(struct open_frame) frames;
};

static void end_frames(const struct sample_runs *runs, struct thread_run *thread, size_t kept) {
    while (thread->frames.count > kept) {
        const struct open_frame *frame = &thread->frames.items[--thread->frames.count];
        runs->end(runs->context, thread->tid, &frame->node->code, frame->start_ns, thread->end_ns);
    }
}

static void change_stack(struct sample_runs *runs, struct thread_run *thread,
                         const struct stack_node *innermost) {
    runs->path.count = 0;
    for (const struct stack_node *node = innermost; node; node = node->parent)
        *LIST_APPEND(&runs->path) = node;
    for (size_t depth = 0; depth < MIN(runs->path.count, MAX_SLICE_DEPTH); depth++) {
        const struct stack_node *node = runs->path.items[runs->path.count - 1 - depth];
        if (depth < thread->frames.count && thread->frames.items[depth].node == node)
            continue;
        end_frames(runs, thread, depth);
        *LIST_APPEND(&thread->frames) = (struct open_frame){node, thread->end_ns};
        if (runs->begin)
            runs->begin(runs->context, thread->tid, &node->code, thread->end_ns);
    }
    end_frames(runs, thread, runs->path.count);
}

void sample_runs_add(struct sample_runs *runs, const struct timeline *timeline, const struct event *sample) {
    struct thread_run *thread = TALLY_ROW(&runs->threads, struct thread_run, sample->tid);
    thread->tid = sample->tid;
    /* Threads are read in turn, so a sample may begin a little after the last one ended. Half its length
     * later, the thread was missed. */
    if (sample->start_ns - thread->end_ns > (sample->end_ns - sample->start_ns) / 2 ||
        !thread->frames.count) {
        end_frames(runs, thread, 0);
        thread->end_ns = MAX(thread->end_ns, sample->start_ns);
    }
    if (!thread->frames.count || sample->sample.stack_id != thread->stack_id)
        change_stack(runs, thread, stack_tree_find(&timeline->stacks, sample->sample.stack_id));
    thread->stack_id = sample->sample.stack_id;
    thread->end_ns = MAX(thread->end_ns, sample->end_ns);
}

void sample_runs_finish(struct sample_runs *runs) {
    for (EACH_ROW(struct thread_run, thread, &runs->threads.rows)) {
        end_frames(runs, thread, 0);
        free(thread->frames.items);
    }
    tally_free(&runs->threads);
    free(runs->path.items);
}
