#pragma once

/* Reads the interpreter's own frames, with the GIL. The C API would first make an object for each, which
 * costs more than all else that a traced call does. */

#include "observe/python/layout.h"
#include "probe/python/api.h"

/* A PyFrameObject up to 3.10, and a _PyInterpreterFrame after. */
typedef struct py_frame py_frame;

/* What the sampler's layout lacks, from CPython's headers; 0 where a version has no use for it. */
struct probe_offsets {
    uint32_t frame_locals, code_flags, code_argument_counts;
    uint32_t interpreter_evaluator;
    uint32_t hook_count; /* tracing_possible: in the runtime in 3.8, and in the interpreter in 3.9 */
    uint32_t thread_profile_hook, thread_trace_hook, thread_in_hook;
    uint32_t thread_use_tracing, thread_cframe; /* which starts with use_tracing */
    uint32_t frame_value_stack;
    uint32_t frame_object_frame, generator_state, generator_frame;
};

extern const struct python_reader own_memory;
extern struct python_layout python_layout;
extern struct probe_offsets probe_offsets;

#define FIELD(type, base, offset) (*(type *)((char *)(base) + (offset)))

bool frames_load_layout(void);

static inline py_frame *thread_innermost_frame(py_thread *thread) {
    void *frame = FIELD(void *, thread, python_layout.at.thread_frame);
    return frame && python_layout.has_cframe ? FIELD(py_frame *, frame, python_layout.at.cframe_frame)
                                             : frame;
}

static inline py_frame *frame_caller(py_frame *frame) {
    return FIELD(py_frame *, frame, python_layout.at.frame_caller);
}

/* From 3.14 a frame's references carry flags. */
static inline py_object *untagged(uintptr_t reference) {
    return (py_object *)(reference & ~(uintptr_t)3);
}

static inline py_object *frame_code(py_frame *frame) {
    return untagged(FIELD(uintptr_t, frame, python_layout.at.frame_code));
}

/* Qualified from 3.11. */
static inline py_object *code_name(py_object *code) {
    return FIELD(py_object *, code, python_layout.at.code_name);
}

static inline py_object *code_file(py_object *code) {
    return FIELD(py_object *, code, python_layout.at.code_file);
}

static inline int32_t code_first_line(py_object *code) {
    return FIELD(int32_t, code, python_layout.at.code_first_line);
}

/* False for the interpreter's own frames, and for one that has not reached its function's body. */
bool frame_runs_function(py_frame *frame);
/* Borrowed, or NULL. */
py_object *frame_argument(py_frame *frame, size_t position);

/* Before 3.12, around one evaluation of a frame: whether it begins the call, and whether it has ended it. A
 * generator's frame is evaluated many times. */
bool frame_is_beginning(py_frame *frame);
bool frame_has_ended(py_frame *frame);
/* In 3.11 the call of a generator function is evaluated once, to make the generator. */
bool frame_only_makes_generator(py_frame *frame);

/* The list of the main interpreter's threads, whole. */
py_thread *threads_first(void);
/* Of a thread that has a frame. In the job's own pid namespace. */
int32_t thread_native_id(py_thread *thread);
