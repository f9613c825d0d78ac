#pragma once

/* Samples the Python stacks of a live CPython from outside, without pausing it. */

#include "base/thread_wait.h"
#include "proc/process.h"

struct python_frame {
    /* Valid UTF-8. Each distinct function has one id, counted from 1, for the sampler's life. */
    uint32_t function_id;
    const char *function; /* qualified where the interpreter knows it */
    const char *file;
    int first_line; /* of the definition */
    int line;       /* now running; 0 if unknown */
    /* Which call of the interpreter's loop in C runs it, counted from the innermost. From 3.11 one call runs
     * many frames. */
    uint32_t evaluation;
};

/* One thread at one instant. Its pointers hold only during the callback. */
struct python_stack {
    int64_t time_ns;
    pid_t tid; /* as gputap sees it, not as a container does */
    const char *thread_name;
    bool holds_gil, in_gc;
    enum thread_wait wait;
    int64_t queued_ns;                 /* its waits for a CPU that ended since the sample before */
    bool on_cpu;                       /* running or runnable, as against blocked */
    const struct python_frame *frames; /* outermost first */
    size_t depth;                      /* at least 1 */
};

typedef void python_stack_callback(void *context, const struct python_stack *stack);

struct python_sampler;

enum python_search {
    PYTHON_FOUND,
    PYTHON_ABSENT,      /* not a Python process */
    PYTHON_UNSUPPORTED, /* a Python that cannot be read; err has the cause and the fix */
};

/* The process must have its memory open, and outlive the sampler. An interpreter that is still starting
 * is found too; it yields no stacks until it runs code. */
enum python_search python_sampler_open(const struct process *process, struct python_sampler **sampler_ret,
                                       struct error *err);
/* Such as "3.12.1", or "3.9" where the patch level is not known. */
const char *python_sampler_version(const struct python_sampler *sampler);
/* Calls back once for each thread that is inside Python code. Returns how many stacks were dropped
 * because they kept changing while being read. */
size_t python_sampler_sample(struct python_sampler *sampler, python_stack_callback *callback, void *context);

/* For a caller that picks its own threads and moments. Frames are innermost first, hold until the next call,
 * and have no texts until python_sampler_describe fills them in. */

struct python_frames {
    const struct python_frame *items;
    size_t count;
    bool is_cut; /* there are more further out */
};

struct python_layout;
struct python_raw_frame;
struct python_thread_state;

const struct python_layout *python_sampler_layout(const struct python_sampler *sampler);
/* Reads the list of threads, for the next two. */
void python_sampler_list_threads(struct python_sampler *sampler);
/* NULL for a thread that had no state when the list was read, or has lost it since. */
const struct python_thread_state *python_sampler_find_thread(struct python_sampler *sampler, pid_t tid);
bool python_sampler_read_thread(struct python_sampler *sampler, const struct python_thread_state *state,
                                struct python_frames *frames);
/* Names frames that were copied a moment ago. False if their code is gone. */
bool python_sampler_name_frames(struct python_sampler *sampler, const struct python_raw_frame *raw,
                                size_t count, struct python_frames *frames);
void python_sampler_describe(const struct python_sampler *sampler, struct python_frame *frame);

void python_sampler_close(struct python_sampler *sampler);
