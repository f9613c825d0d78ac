#include "observe/python/sampler.h"

#include "base/clock.h"
#include "observe/python/functions.h"
#include "observe/python/native_id.h"
#include "observe/python/sampler_internal.h"

#include <stdlib.h>

#define LIST_ATTEMPTS 3
#define MAX_IDENTIFICATIONS_MISSED 8 /* in one sample; each lists the process's threads */
#define IDENTIFY_INTERVAL_NS (100 * MILLISECOND_NS)
#define MAX_ENDED_THREADS_KEPT 256

static bool read_within_budget(void *context, uint64_t address, void *buffer, size_t size) {
    struct python_sampler *sampler = context;
    size_t pages = size > PYTHON_PAGE_SIZE ? size / PYTHON_PAGE_SIZE : 1;
    if (pages > sampler->pages_left)
        return false;
    sampler->pages_left -= pages;
    return process_read(sampler->process, address, buffer, size);
}

enum python_search python_sampler_open(const struct process *process, struct python_sampler **sampler_ret,
                                       struct error *err) {
    *sampler_ret = NULL;
    struct python_runtime runtime;
    enum python_search search = python_locate(process, &runtime, err);
    if (search != PYTHON_FOUND)
        return search;
    struct python_sampler *sampler = must_calloc(1, sizeof *sampler);
    sampler->process = process;
    sampler->runtime = runtime;
    sampler->reader = (struct python_reader){read_within_budget, sampler};
    sampler->fd_limit = python_task_fd_limit();
    python_stack_reader_init(&sampler->stacks, &sampler->reader, &sampler->runtime.layout);
    *sampler_ret = sampler;
    return PYTHON_FOUND;
}

const char *python_sampler_version(const struct python_sampler *sampler) {
    return sampler->runtime.version;
}

static void forget_threads(thread_list *threads) {
    LIST_EACH (thread, threads) {
        python_task_close(&thread->task);
        free(thread->frames.items);
    }
    threads->count = 0;
}

static struct thread new_thread(void) {
    struct thread thread = {0};
    python_task_init(&thread.task, 0);
    return thread;
}

/* The lists keep their order, so the search starts behind the last hit. */
static struct thread take_thread(thread_list *earlier, size_t *hint,
                                 const struct python_thread_state *state) {
    for (size_t tried = 0; tried < earlier->count; tried++) {
        struct thread *thread = &earlier->items[(*hint + tried) % earlier->count];
        if (thread->state.address != state->address || thread->state.pthread != state->pthread ||
            thread->state.serial != state->serial)
            continue;
        struct thread taken = *thread;
        *thread = new_thread();
        *hint += tried + 1;
        return taken;
    }
    return new_thread();
}

/* False if some threads are missing. */
static bool list_threads(struct python_sampler *sampler) {
    bool is_whole = false;
    for (int attempt = 0; !is_whole && attempt < LIST_ATTEMPTS; attempt++)
        is_whole = python_thread_states_read(&sampler->reader, &sampler->runtime.layout,
                                             sampler->runtime.address, &sampler->states);
    thread_list earlier = sampler->threads;
    sampler->threads = sampler->earlier_threads;
    size_t hint = 0;
    for (size_t i = 0; i < sampler->states.count; i++) {
        struct thread *thread = LIST_APPEND(&sampler->threads);
        *thread = take_thread(&earlier, &hint, &sampler->states.items[i]);
        thread->state = sampler->states.items[i];
    }
    forget_threads(&earlier);
    sampler->earlier_threads = earlier;
    return is_whole;
}

static bool identify(struct python_sampler *sampler, struct thread *thread, int64_t now_ns) {
    if (thread->task.tid)
        return true;
    if (now_ns < thread->next_identify_ns || sampler->identifications_missed == MAX_IDENTIFICATIONS_MISSED)
        return false;
    thread->task.tid =
        python_native_id(&sampler->tids, sampler->process, &sampler->runtime.layout, &thread->state);
    if (thread->task.tid)
        return true;
    thread->next_identify_ns = now_ns + IDENTIFY_INTERVAL_NS;
    sampler->identifications_missed++;
    return false;
}

static bool may_be_in_python(struct python_sampler *sampler, const struct thread *thread) {
    struct python_walk *walk = &sampler->stacks.chain.walk;
    return !python_walk_start(walk, &sampler->reader, &sampler->runtime.layout, thread->state.address) ||
           walk->next;
}

/* Brings the thread's frames up to date. False if its stack is lost to this sample. */
static bool update_thread(struct python_sampler *sampler, struct thread *thread, int64_t now_ns) {
    if (!thread->task.tid && !may_be_in_python(sampler, thread))
        return true;
    if (!identify(sampler, thread, now_ns))
        return false;
    enum python_task_news news =
        python_task_poll(&thread->task, sampler->process, sampler->fd_limit, thread->state.gil, now_ns);
    if (news == PYTHON_TASK_GONE) {
        /* The map may have answered with an ended thread whose id was given out again. */
        sampler->tids.count = 0;
        python_task_close(&thread->task);
        thread->frames.count = 0;
        return !may_be_in_python(sampler, thread);
    }
    /* Any thread may borrow the state of a subinterpreter. */
    if (news == PYTHON_TASK_STILL && thread->has_frames_read && thread->state.in_main_interpreter &&
        !thread->state.holds_gil)
        return true;
    thread->has_frames_read =
        python_stack_reader_read(&sampler->stacks, thread->state.address, now_ns, &thread->frames);
    if (python_thread_state_is_current(&sampler->reader, &sampler->runtime.layout, &thread->state))
        return thread->has_frames_read;
    /* The thread started or ended since it was listed. */
    thread->has_frames_read = false;
    thread->frames.count = 0;
    return sampler->pages_left > 0;
}

/* A thread that has entered a subinterpreter has a state in each; the newest comes first, and stands for it.
 */
static bool claim_tid(struct python_sampler *sampler, pid_t tid) {
    LIST_EACH (reported, &sampler->reported_tids)
        if (*reported == tid)
            return false;
    *LIST_APPEND(&sampler->reported_tids) = tid;
    return true;
}

static struct python_stack describe(struct python_sampler *sampler, const struct thread *thread,
                                    int64_t now_ns) {
    size_t depth = thread->frames.count;
    for (size_t i = 0; i < depth; i++) {
        sampler->frames[i] = thread->frames.items[depth - 1 - i];
        python_functions_describe(&sampler->stacks.functions, &sampler->frames[i]);
    }
    return (struct python_stack){.time_ns = now_ns,
                                 .tid = thread->task.tid,
                                 .thread_name = thread->task.name,
                                 .holds_gil = thread->state.holds_gil,
                                 .in_gc = thread->state.in_gc,
                                 .on_cpu = thread->task.on_cpu,
                                 .wait = thread->task.wait,
                                 .queued_ns = thread->task.queued_ns,
                                 .frames = sampler->frames,
                                 .depth = depth};
}

static void trim_tids(struct python_sampler *sampler) {
    if (!sampler->tids_limit && sampler->tids.count)
        sampler->tids_limit = sampler->tids.count + MAX_ENDED_THREADS_KEPT;
    if (sampler->tids.count > sampler->tids_limit)
        sampler->tids.count = sampler->tids_limit = 0;
}

size_t python_sampler_sample(struct python_sampler *sampler, python_stack_callback *callback, void *context) {
    sampler->pages_left = SAMPLE_BUDGET_PAGES;
    sampler->identifications_missed = 0;
    sampler->reported_tids.count = 0;
    size_t dropped = !list_threads(sampler);
    LIST_EACH (thread, &sampler->threads) {
        int64_t now_ns = clock_now_ns();
        if (!update_thread(sampler, thread, now_ns)) {
            dropped++;
        } else if (thread->frames.count && claim_tid(sampler, thread->task.tid)) {
            struct python_stack stack = describe(sampler, thread, now_ns);
            callback(context, &stack);
        }
    }
    trim_tids(sampler);
    return dropped && process_program_ended(sampler->process) ? 0 : dropped;
}

void python_sampler_list_threads(struct python_sampler *sampler) {
    sampler->pages_left = SAMPLE_BUDGET_PAGES;
    sampler->identifications_missed = 0;
    list_threads(sampler);
    /* A state that its thread has not taken up yet still bears the id of the thread that made it. */
    LIST_EACH (thread, &sampler->threads)
        if (thread->task.tid || may_be_in_python(sampler, thread))
            identify(sampler, thread, clock_now_ns());
    trim_tids(sampler);
}

void python_sampler_close(struct python_sampler *sampler) {
    if (!sampler)
        return;
    forget_threads(&sampler->threads);
    free(sampler->threads.items);
    free(sampler->earlier_threads.items);
    free(sampler->tids.items);
    free(sampler->picked_frames.items);
    free(sampler->reported_tids.items);
    python_stack_reader_free(&sampler->stacks);
    free(sampler);
}
