#include "probe/python/frames.h"

#include <pthread.h>
#include <sched.h>
#include <time.h>

#define OWNER_GENERATOR 1
#define OWNER_FIRST_SHIM 3
#define STATE_SUSPENDED (-1)
#define OPCODE_RETURN_GENERATOR 75 /* in 3.11 */
#define CODE_HAS_VARARGS 0x4
#define CODE_HAS_KWARGS 0x8
#define CODE_RESUMES (0x20 | 0x80 | 0x200) /* a generator, a coroutine, or both */

struct python_layout python_layout;
struct probe_offsets probe_offsets;

#define FRAME_OBJECTS                                                                                 \
    .code_flags = 36, .code_argument_counts = 16, .thread_profile_hook = 56, .thread_trace_hook = 64, \
    .thread_in_hook = 44

/* clang-format off */
static const struct probe_offsets offsets_by_minor[PYTHON_NEWEST_MINOR + 1] = {
    [8] = {FRAME_OBJECTS, .frame_locals = 360, .thread_use_tracing = 48, .frame_value_stack = 72,
           .interpreter_evaluator = 568, .hook_count = 588},
    [9] = {FRAME_OBJECTS, .frame_locals = 360, .thread_use_tracing = 48, .frame_value_stack = 72,
           .hook_count = 68},
    [10] = {FRAME_OBJECTS, .frame_locals = 352, .thread_cframe = 48},
    [11] = {.code_flags = 48, .code_argument_counts = 56, .frame_locals = 72, .thread_profile_hook = 64,
            .thread_trace_hook = 72, .thread_in_hook = 44, .thread_cframe = 56, .frame_object_frame = 24,
            .generator_state = 75, .generator_frame = 80},
    [12] = {.code_flags = 48, .code_argument_counts = 52, .frame_locals = 72},
    [13] = {.code_flags = 48, .code_argument_counts = 52, .frame_locals = 72},
    [14] = {.code_flags = 48, .code_argument_counts = 52, .frame_locals = 80},
};
/* clang-format on */

static bool read_own_memory(void *context, uint64_t address, void *buffer, size_t size) {
    (void)context;
    memcpy(buffer, (const void *)address, size);
    return true;
}

const struct python_reader own_memory = {.read = read_own_memory};

bool frames_load_layout(void) {
    if (!python_layout_load(py.minor, &own_memory, (uint64_t)py._PyRuntime, &python_layout))
        return false;
    probe_offsets = offsets_by_minor[py.minor];
    return true;
}

static int32_t code_flags(py_object *code) {
    return FIELD(int32_t, code, probe_offsets.code_flags);
}

static uint8_t frame_owner(py_frame *frame) {
    return FIELD(uint8_t, frame, python_layout.at.frame_state);
}

static const uint8_t *frame_instruction(py_frame *frame) {
    return FIELD(const uint8_t *, frame, python_layout.at.frame_instruction);
}

bool frame_runs_function(py_frame *frame) {
    if (python_layout.has_frame_objects || frame_owner(frame) == OWNER_GENERATOR)
        return true;
    if (frame_owner(frame) >= OWNER_FIRST_SHIM)
        return false;
    py_object *code = frame_code(frame);
    ptrdiff_t body = FIELD(int32_t, code, python_layout.at.code_first_traceable);
    return frame_instruction(frame) >= (const uint8_t *)code + python_layout.at.code_bytecode + 2 * body;
}

/* Three counts lie together in every version: positional, of those positional only, and keyword only. */
static size_t count_parameters(py_object *code) {
    const int32_t *counts = &FIELD(int32_t, code, probe_offsets.code_argument_counts);
    return (size_t)counts[0] + (size_t)counts[2] + !!(code_flags(code) & CODE_HAS_VARARGS) +
           !!(code_flags(code) & CODE_HAS_KWARGS);
}

/* Up to 3.10 a parameter that an inner function uses is moved to a cell behind the local variables. */
static py_object *moved_argument(py_object *code, py_object *const *locals, size_t position) {
    PY_OWNED *names = py_attribute(code, "co_varnames");
    PY_OWNED *cells = py_attribute(code, "co_cellvars");
    for (ssize_t i = 0; names && cells && i < py.PyTuple_Size(cells); i++)
        if (py.PyTuple_GetItem(cells, i) == py.PyTuple_GetItem(names, (ssize_t)position))
            return locals[py.PyTuple_Size(names) + i];
    return NULL;
}

py_object *frame_argument(py_frame *frame, size_t position) {
    py_object *code = frame_code(frame), **locals = &FIELD(py_object *, frame, probe_offsets.frame_locals);
    if (position >= count_parameters(code))
        return NULL;
    py_object *value = untagged((uintptr_t)locals[position]);
    if (!value && python_layout.has_frame_objects)
        value = moved_argument(code, locals, position);
    return value && py_type_of(value) == py.PyCell_Type ? FIELD(py_object *, value, 16) : value;
}

bool frame_only_makes_generator(py_frame *frame) {
    return !python_layout.has_frame_objects && code_flags(frame_code(frame)) & CODE_RESUMES &&
           frame_owner(frame) != OWNER_GENERATOR;
}

bool frame_is_beginning(py_frame *frame) {
    if (python_layout.has_frame_objects)
        return FIELD(int32_t, frame, python_layout.at.frame_instruction) < 0;
    if (!(code_flags(frame_code(frame)) & CODE_RESUMES))
        return true;
    return frame_owner(frame) == OWNER_GENERATOR && *frame_instruction(frame) == OPCODE_RETURN_GENERATOR;
}

bool frame_has_ended(py_frame *frame) {
    if (probe_offsets.frame_value_stack)
        return !FIELD(void *, frame, probe_offsets.frame_value_stack);
    if (python_layout.has_frame_objects)
        return FIELD(int8_t, frame, python_layout.at.frame_state) != STATE_SUSPENDED;
    if (!(code_flags(frame_code(frame)) & CODE_RESUMES))
        return true;
    return frame_owner(frame) == OWNER_GENERATOR &&
           FIELD(int8_t, (char *)frame - probe_offsets.generator_frame, probe_offsets.generator_state) !=
               STATE_SUSPENDED;
}

/* A thread joins the list without the GIL, and heads it a moment before it points to the rest. */
py_thread *threads_first(void) {
    for (;; sched_yield()) {
        py_thread *first = py.PyInterpreterState_ThreadHead(py.PyInterpreterState_Main());
        for (py_thread *thread = first; thread; thread = py.PyThreadState_Next(thread))
            if (thread == py.PyThreadState_Get())
                return first;
    }
}

int32_t thread_native_id(py_thread *thread) {
    if (python_layout.has_native_id)
        return FIELD(int32_t, thread, python_layout.at.thread_serial);
    /* The kernel names a thread's CPU clock after its id. */
    clockid_t clock;
    if (pthread_getcpuclockid(FIELD(pthread_t, thread, python_layout.at.thread_pthread), &clock) != 0)
        return 0;
    return ~clock >> 3;
}
