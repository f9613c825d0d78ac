#pragma once

#include "observe/python/locate.h"
#include "observe/python/stack_reader.h"
#include "observe/python/task.h"
#include "observe/python/thread_states.h"
#include "proc/threads.h"

/* Bounds the time that forged memory can make one sample take. A read counts as at least a page. */
#define SAMPLE_BUDGET_PAGES 65536

/* What is remembered of a thread state from one sample to the next. */
struct thread {
    struct python_thread_state state;
    struct python_task task; /* its tid is 0 while unknown */
    int64_t next_identify_ns;
    python_frame_list frames;
    bool has_frames_read;
};

typedef LIST(struct thread) thread_list;

struct python_sampler {
    const struct process *process;
    struct python_runtime runtime;
    struct python_reader reader;
    size_t pages_left;
    int identifications_missed;
    int fd_limit;
    thread_map tids;
    size_t tids_limit; /* the map keeps ended threads, so it is emptied when it outgrows this */
    thread_list threads, earlier_threads;
    pid_list reported_tids;
    struct python_thread_states states;
    struct python_stack_reader stacks;
    struct python_frame frames[PYTHON_MAX_DEPTH + 1];
    python_frame_list picked_frames;
};
