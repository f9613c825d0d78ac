#include "observe/python/layout.h"

#define DEBUG_OFFSET_WORDS 83
#define DEBUG_FREE_THREADED_WORD 2
#define MAX_OFFSET (1 << 20)

#define FIXED_OBJECTS                                                                                \
    .gil_holder = 8, .gil_locked = 16, .thread_next = 8, .thread_interpreter = 16, .object_type = 8, \
    .object_size = 16, .type_name = 24, .bytes_data = 32, .string_length = 16, .string_state = 32

#define FRAME_OBJECTS                                                                                 \
    FIXED_OBJECTS, .runtime_interpreters = 32, .interpreter_threads = 8, .thread_frame = 24,          \
                   .thread_pthread = 176, .thread_serial = 256, .frame_caller = 24, .frame_code = 32, \
                   .code_file = 104, .code_name = 112, .code_first_line = 40, .code_line_table = 120, \
                   .string_ascii_data = 48

/* From CPython's headers; test_layouts.py holds each row against them. In a row with has_debug_offsets, `at`
 * gives the number of the word in _Py_DebugOffsets that holds the offset. */
/* clang-format off */
static const struct python_layout layouts[] = {
    {.minor = 8, .line_format = PYTHON_LINES_LNOTAB, .has_frame_objects = true, .executing_state = 1,
     .instruction_size = 1, .string_compact_size = 24, .runtime_initialized = 12,
     .at = {FRAME_OBJECTS, .runtime_gil = 1152, .gc_collecting = 544,
            .frame_instruction = 104, .frame_state = 116}},

    {.minor = 9, .line_format = PYTHON_LINES_LNOTAB, .has_frame_objects = true, .executing_state = 1,
     .instruction_size = 1, .string_compact_size = 24, .runtime_initialized = 12,
     .at = {FRAME_OBJECTS, .runtime_gil = 352, .gc_collecting = 816,
            .frame_instruction = 104, .frame_state = 116}},

    {.minor = 10, .line_format = PYTHON_LINES_RANGES, .has_frame_objects = true, .executing_state = 0,
     .instruction_size = 2, .string_compact_size = 24, .runtime_initialized = 12,
     .at = {FRAME_OBJECTS, .runtime_gil = 352, .gc_collecting = 816,
            .frame_instruction = 96, .frame_state = 108}},

    {.minor = 11, .line_format = PYTHON_LINES_LOCATIONS, .has_cframe = true, .has_native_id = true,
     .string_compact_size = 24, .runtime_initialized = 16,
     .at = {FIXED_OBJECTS, .runtime_interpreters = 40, .runtime_gil = 360, .interpreter_threads = 16,
            .thread_frame = 56, .thread_pthread = 152, .thread_serial = 160, .cframe_frame = 8,
            .cframe_previous = 16, .gc_collecting = 848,
            .frame_caller = 48, .frame_code = 32, .frame_instruction = 56, .frame_state = 69,
            .frame_stack_top = 64, .frame_is_entry = 68,
            .code_file = 112, .code_name = 128, .code_first_line = 72, .code_line_table = 136,
            .code_bytecode = 184, .code_first_traceable = 168, .string_ascii_data = 48}},

    {.minor = 12, .line_format = PYTHON_LINES_LOCATIONS, .has_cframe = true, .has_shims = true,
     .has_native_id = true, .string_compact_size = 16, .runtime_initialized = 16,
     .at = {FIXED_OBJECTS, .runtime_interpreters = 40, .interpreter_threads = 72, .interpreter_gil = 384,
            .thread_frame = 56, .thread_pthread = 136, .thread_serial = 144, .cframe_frame = 0,
            .cframe_previous = 8, .gc_collecting = 312,
            .frame_caller = 8, .frame_code = 0, .frame_instruction = 56, .frame_state = 70,
            .frame_stack_top = 64,
            .code_file = 112, .code_name = 128, .code_first_line = 68, .code_line_table = 136,
            .code_bytecode = 192, .code_first_traceable = 176, .code_version = 92, .string_ascii_data = 40}},

    {.minor = 13, .line_format = PYTHON_LINES_LOCATIONS, .has_shims = true, .has_native_id = true,
     .has_debug_offsets = true, .string_compact_size = 16,
     .at = {.runtime_interpreters = 5, .interpreter_next = 8, .interpreter_threads = 9,
            .interpreter_gil = 14, .gil_start = 15, .gil_locked = 17, .gil_holder = 18,
            .thread_next = 21, .thread_interpreter = 22, .thread_frame = 23, .thread_pthread = 24,
            .thread_serial = 25, .interpreter_gc = 10, .gc_collecting = 72,
            .frame_caller = 29, .frame_code = 30, .frame_instruction = 31, .frame_state = 33,
            .code_file = 35, .code_name = 37, .code_line_table = 38, .code_first_line = 39,
            .code_bytecode = 43,
            .object_type = 45, .type_name = 47, .object_size = 65, .bytes_data = 66,
            .string_state = 68, .string_length = 69, .string_ascii_data = 70}},

    {.minor = 14, .line_format = PYTHON_LINES_LOCATIONS, .has_shims = true, .has_native_id = true,
     .has_debug_offsets = true, .string_compact_size = 16,
     .at = {.runtime_interpreters = 5, .interpreter_next = 8, .interpreter_threads = 9,
            .interpreter_gil = 15, .gil_start = 16, .gil_locked = 18, .gil_holder = 19,
            .thread_next = 24, .thread_interpreter = 25, .thread_frame = 26, .thread_pthread = 27,
            .thread_serial = 28, .interpreter_gc = 11, .gc_collecting = 82,
            .frame_caller = 32, .frame_code = 33, .frame_instruction = 34, .frame_state = 36,
            .frame_bytecode_index = 38,
            .code_file = 40, .code_name = 42, .code_line_table = 43, .code_first_line = 44,
            .code_bytecode = 48, .code_bytecode_copies = 49,
            .object_type = 51, .type_name = 53, .object_size = 75, .bytes_data = 76,
            .string_state = 78, .string_length = 79, .string_ascii_data = 80}},
};
/* clang-format on */

/* _Py_DebugOffsets omits these fields, which lie at a fixed distance from ones that it has. */
static void derive_unlisted(struct python_layout *layout, bool free_threaded) {
    struct python_offsets *at = &layout->at;
    at->code_version = at->code_first_line + 24;
    at->code_first_traceable = (at->code_bytecode_copies ? at->code_bytecode_copies : at->code_bytecode) - 16;
    if (layout->minor == 13)
        at->frame_stack_top = at->frame_instruction + 8;
    if (layout->minor >= 14 && free_threaded)
        layout->string_kind_shift = 8;
}

static bool read_debug_offsets(const struct python_reader *reader, uint64_t runtime,
                               struct python_layout *layout) {
    uint64_t words[DEBUG_OFFSET_WORDS];
    if (!python_read(reader, runtime, words, sizeof words) ||
        memcmp(words, PYTHON_DEBUG_COOKIE, sizeof *words) != 0)
        return false;
    uint32_t fields[sizeof layout->at / sizeof(uint32_t)];
    memcpy(fields, &layout->at, sizeof fields);
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++) {
        if (!fields[i])
            continue;
        if (words[fields[i]] > MAX_OFFSET)
            return false;
        fields[i] = (uint32_t)words[fields[i]];
    }
    memcpy(&layout->at, fields, sizeof fields);
    derive_unlisted(layout, words[DEBUG_FREE_THREADED_WORD] != 0);
    return true;
}

/* How many bytes cover a word at each offset. */
static uint32_t span(const uint32_t *offsets, size_t count) {
    uint32_t last = 0;
    for (size_t i = 0; i < count; i++)
        if (offsets[i] > last)
            last = offsets[i];
    return last > MAX_OFFSET ? MAX_OFFSET : last + (uint32_t)sizeof(uint64_t);
}

#define SPAN(...) span((const uint32_t[]){__VA_ARGS__}, sizeof((uint32_t[]){__VA_ARGS__}) / sizeof(uint32_t))

static bool measure(struct python_layout *layout) {
    const struct python_offsets *at = &layout->at;
    layout->thread_size = SPAN(at->thread_next, at->thread_interpreter, at->thread_frame, at->thread_pthread,
                               at->thread_serial);
    layout->frame_size = SPAN(at->frame_caller, at->frame_code, at->frame_instruction, at->frame_state & ~7U,
                              at->frame_stack_top, at->frame_is_entry & ~7U, at->frame_bytecode_index);
    layout->code_size =
        SPAN(at->object_type, at->object_size, at->code_file, at->code_name, at->code_first_line,
             at->code_line_table, at->code_bytecode_copies, at->code_first_traceable, at->code_version);
    uint32_t others = SPAN(at->string_length, at->string_state, at->gil_holder - at->gil_start,
                           at->gil_locked - at->gil_start);
    return layout->thread_size <= PYTHON_MAX_HEADER_SIZE && layout->frame_size <= PYTHON_MAX_HEADER_SIZE &&
           layout->code_size <= PYTHON_MAX_HEADER_SIZE && others <= PYTHON_MAX_HEADER_SIZE;
}

bool python_layout_load(int minor, const struct python_reader *reader, uint64_t runtime,
                        struct python_layout *layout) {
    for (size_t i = 0; i < sizeof layouts / sizeof *layouts; i++) {
        if (layouts[i].minor != minor)
            continue;
        *layout = layouts[i];
        layout->string_kind_shift = 2;
        return (!layout->has_debug_offsets || read_debug_offsets(reader, runtime, layout)) && measure(layout);
    }
    return false;
}
