/* An operator runs without the GIL. But its own thread's frames stand still meanwhile, and keep their code
 * alive, whose names and line table never change. So they are read as plain memory. */

#include "base/clock.h"
#include "base/hash.h"
#include "observe/python/text.h"
#include "probe/memory/stacks.h"
#include "probe/python/code_names.h"
#include "wire/memory.h"

#define EXIT_PATIENCE_MS 200

static _Atomic bool is_allowed, is_exiting;
/* Sequentially consistent: a reader counts itself in and then looks at `is_exiting`, and the exit the other
 * way round. */
static _Atomic int readers;
static py_object *exit_module, *exit_callback;

void stack_allow_python(void) {
    is_allowed = true;
}

void stack_forget_readers(void) {
    readers = 0;
}

static py_object *on_exit(py_object *self, py_object *const *args, ssize_t count) {
    (void)self, (void)args, (void)count;
    is_exiting = true;
    for (int i = 0; i < EXIT_PATIENCE_MS && readers; i++)
        clock_sleep_ns(MILLISECOND_NS);
    py.Py_IncRef(py._Py_NoneStruct);
    return py._Py_NoneStruct;
}

static void tell_atexit(const char *function) {
    if (exit_module && exit_callback)
        py.Py_DecRef(py.PyObject_CallMethod(exit_module, function, "O", exit_callback));
    py.PyErr_Clear();
}

void stack_guard_python_exit(void) {
    static const struct py_method method = {"gputap", on_exit, PY_FASTCALL, NULL};
    /* Before 3.10, a second copy of the module would displace the job's handlers. PyTorch imports it. */
    exit_module = py_module_names("atexit") ? py_builtin_module("atexit") : NULL;
    exit_callback = py.PyCFunction_NewEx(&method, NULL, NULL);
    is_exiting = false;
    tell_atexit("register");
}

void stack_unguard_python_exit(void) {
    tell_atexit("unregister");
    py.Py_DecRef(exit_callback);
    py.Py_DecRef(exit_module);
}

static struct stack_frame read_frame(py_frame *frame) {
    const struct python_offsets *at = &python_layout.at;
    py_object *code = frame_code(frame);
    int64_t offset =
        python_layout.has_frame_objects
            ? (int64_t)FIELD(int32_t, frame, at->frame_instruction) * python_layout.instruction_size
            : FIELD(char *, frame, at->frame_instruction) - ((char *)code + at->code_bytecode);
    /* New code may come to lie where other code was freed. */
    uint64_t where = hash_word((uintptr_t)code, (uint64_t)offset << 32 | (uint32_t)code_first_line(code));
    uint64_t what = (uintptr_t)code_name(code) + ((uintptr_t)code_file(code) << 16);
    return (struct stack_frame){code, where + what, offset};
}

void stack_take_python(struct stack *stack) {
    stack->python_depth = stack->depth = 0;
    if (!is_allowed)
        return;
    readers++;
    py_thread *thread = !is_exiting && py.Py_IsInitialized() ? py.PyGILState_GetThisThreadState() : NULL;
    for (py_frame *frame = thread ? thread_innermost_frame(thread) : NULL;
         frame && stack->depth < STACK_MOST_PYTHON; frame = frame_caller(frame))
        if (frame_runs_function(frame))
            stack->frames[stack->depth++] = read_frame(frame);
    readers--;
    stack->python_depth = stack->depth;
    stack_reverse(stack, 0);
}

static uint32_t intern_text(py_object *string) {
    char text[PYTHON_TEXT_SIZE];
    return python_text_read(&own_memory, &python_layout, (uintptr_t)string, text) ? code_names_intern(text)
                                                                                  : 0;
}

static int find_line(py_object *code, int64_t offset) {
    const struct python_offsets *at = &python_layout.at;
    uint8_t *table = FIELD(uint8_t *, code, at->code_line_table);
    struct python_line_cursor cursor =
        python_lines_start(python_layout.line_format, table + at->bytes_data,
                           FIELD(size_t, table, at->object_size), code_first_line(code));
    for (struct python_line_range range; offset >= 0 && python_lines_next(&cursor, &range);)
        if (offset < range.end)
            return range.line;
    return code_first_line(code);
}

void stack_describe_python(const struct stack_frame *frame, struct memory_record *record) {
    py_object *code = (py_object *)frame->place;
    record->kind = MEMORY_RECORD_PYTHON_FRAME;
    readers++;
    if (!is_exiting) {
        record->frame.function = intern_text(code_name(code));
        record->frame.file = intern_text(code_file(code));
        record->frame.line = find_line(code, frame->offset);
    }
    readers--;
}
