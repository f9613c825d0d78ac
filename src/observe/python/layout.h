#pragma once

/* Where each release of CPython keeps the fields that a stack is read from, on x86-64. */

#include "observe/python/line_table.h"
#include "observe/python/reader.h"

#define PYTHON_OLDEST_MINOR 8
#define PYTHON_NEWEST_MINOR 14
#define PYTHON_DEBUG_COOKIE "xdebugpy"

/* The thread, frame, code, object and string fields of a layout all end within this many bytes. */
#define PYTHON_MAX_HEADER_SIZE 320

/* The GIL's locks and conditions lie within this many bytes of its start. */
#define PYTHON_GIL_SIZE 208

/* Byte offsets. Those marked optional are 0 in a release that lacks the field. */
struct python_offsets {
    uint32_t runtime_interpreters;
    uint32_t runtime_gil; /* optional: later, each interpreter points to its GIL */
    uint32_t interpreter_next, interpreter_threads, interpreter_gil;
    uint32_t gil_start; /* what the next two count from */
    uint32_t gil_holder, gil_locked;
    uint32_t interpreter_gc; /* optional: what the next counts from. In 3.8 it counts from the runtime. */
    uint32_t gc_collecting;
    uint32_t thread_next, thread_interpreter, thread_frame, thread_pthread;
    uint32_t thread_serial; /* the kernel's id of the thread if has_native_id, else a counter */
    uint32_t cframe_frame, cframe_previous;
    uint32_t frame_caller, frame_code, frame_instruction;
    uint32_t frame_state;          /* f_executing, f_state or owner */
    uint32_t frame_stack_top;      /* optional */
    uint32_t frame_is_entry;       /* optional */
    uint32_t frame_bytecode_index; /* optional: a free-threaded build gives each thread its own bytecode */
    uint32_t code_file, code_name, code_first_line, code_line_table;
    uint32_t code_bytecode, code_bytecode_copies, code_first_traceable, code_version; /* optional */
    uint32_t object_type, object_size, type_name, bytes_data;
    uint32_t string_length, string_state, string_ascii_data;
};

struct python_layout {
    int minor;
    enum python_line_format line_format;
    /* Up to 3.10 a frame is a heap object that counts its instruction; later it lies on a data stack and
     * points to it. */
    bool has_frame_objects;
    uint8_t executing_state;  /* of a frame object */
    uint8_t instruction_size; /* in bytes, for a frame object's count */
    bool has_cframe;          /* thread_frame leads to a _PyCFrame, which points to the frame */
    bool has_shims;           /* each entry from C pushes a frame that runs no Python code */
    bool has_native_id;
    bool has_debug_offsets;
    uint8_t string_kind_shift;   /* the bit of string_state where kind, compact and ascii start */
    uint8_t string_compact_size; /* what a string that is not ASCII adds to the header */
    uint8_t runtime_initialized; /* the offset of the last of three flags that start-up sets */
    struct python_offsets at;
    uint32_t thread_size, frame_size, code_size; /* enough to cover the fields above */
};

/* The layout of CPython 3.minor. From 3.13 it is read from the _PyRuntime at `runtime`. False for an unknown
 * release, or offsets that make no sense. */
bool python_layout_load(int minor, const struct python_reader *reader, uint64_t runtime,
                        struct python_layout *layout);
