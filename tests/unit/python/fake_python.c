#include "fake_python.h"

#include "base/memory.h"

#include <stdlib.h>

#define OWNER_SHIM 3

/* The words of _Py_DebugOffsets that gputap reads, as 3.13.0 and a free-threaded 3.14.7 have them. */
/* clang-format off */
static const uint64_t debug_offsets[2][83] = {
    {[1] = 0x030d00f0, [5] = 632, [8] = 7264, [9] = 7344, [14] = 16, [15] = 7752, [17] = 7768, [18] = 7760,
     [21] = 8, [22] = 16, [23] = 72, [24] = 152, [25] = 160, [29] = 8, [31] = 56, [33] = 70, [35] = 112,
     [37] = 128, [38] = 136, [39] = 68, [43] = 200, [45] = 8, [47] = 24, [65] = 16, [66] = 32, [68] = 32,
     [69] = 16, [70] = 40},
    {[1] = 0x030e07f0, [2] = 1, [5] = 808, [8] = 7272, [9] = 7344, [15] = 16, [16] = 7808, [18] = 7832,
     [19] = 7824, [24] = 8, [25] = 16, [26] = 72, [27] = 152, [28] = 160, [32] = 8, [34] = 56, [36] = 78,
     [38] = 72, [40] = 128, [42] = 144, [43] = 152, [44] = 84, [48] = 232, [49] = 224, [51] = 24, [53] = 40,
     [75] = 32, [76] = 48, [78] = 48, [79] = 32, [80] = 56},
};
/* clang-format on */

static bool read_fake(void *context, uint64_t address, void *buffer, size_t size) {
    struct fake_python *fake = context;
    fake->reads++;
    if (fake->run)
        fake->run(fake);
    if (address < FAKE_BASE || size > FAKE_SIZE || address - FAKE_BASE > FAKE_SIZE - size)
        return false;
    memcpy(buffer, fake->bytes + (address - FAKE_BASE), size);
    return true;
}

static uint64_t allocate(struct fake_python *fake, size_t size) {
    uint64_t address = FAKE_BASE + fake->used;
    fake->used += (size + 7) & ~(size_t)7;
    if (fake->used > FAKE_SIZE)
        abort();
    return address;
}

static void put_bytes(struct fake_python *fake, uint64_t address, const void *bytes, size_t size) {
    memcpy(fake->bytes + (address - FAKE_BASE), bytes, size);
}

void fake_put(struct fake_python *fake, uint64_t address, uint64_t value, size_t size) {
    put_bytes(fake, address, &value, size);
}

uint64_t fake_word(const struct fake_python *fake, uint64_t address) {
    return word_at(fake->bytes, address - FAKE_BASE);
}

static void add_thread_holding_gil(struct fake_python *fake) {
    const struct python_offsets *at = &fake->layout.at;
    fake->thread = allocate(fake, fake->layout.thread_size);
    fake_put(fake, fake->interpreter + at->interpreter_threads, fake->thread, 8);
    fake_put(fake, fake->thread + at->thread_interpreter, fake->interpreter, 8);
    fake->top_frame_slot = fake->thread + at->thread_frame;
    if (fake->layout.has_cframe) {
        uint64_t cframe = allocate(fake, 24);
        fake_put(fake, fake->top_frame_slot, cframe, 8);
        fake->top_frame_slot = cframe + at->cframe_frame;
    }
    uint64_t gil = at->runtime_gil ? fake->runtime + at->runtime_gil : allocate(fake, 32);
    if (!at->runtime_gil)
        fake_put(fake, fake->interpreter + at->interpreter_gil, gil, 8);
    fake_put(fake, gil + at->gil_holder - at->gil_start, fake->thread, 8);
    fake_put(fake, gil + at->gil_locked - at->gil_start, 1, 4);
}

struct fake_python *fake_python_new(int minor) {
    struct fake_python *fake = must_calloc(1, sizeof *fake);
    fake->reader = (struct python_reader){read_fake, fake};
    fake->runtime = allocate(fake, 1200);
    if (minor >= 13) {
        put_bytes(fake, fake->runtime, debug_offsets[minor - 13], sizeof debug_offsets[0]);
        put_bytes(fake, fake->runtime, PYTHON_DEBUG_COOKIE, 8);
    }
    if (!python_layout_load(minor, &fake->reader, fake->runtime, &fake->layout))
        abort();
    const struct python_offsets *at = &fake->layout.at;
    fake->interpreter = allocate(fake, at->interpreter_threads + 400);
    fake_put(fake, fake->runtime + at->runtime_interpreters, fake->interpreter, 8);
    add_thread_holding_gil(fake);
    fake->code_type = allocate(fake, at->type_name + 8);
    uint64_t name = allocate(fake, sizeof "code");
    put_bytes(fake, name, "code", sizeof "code");
    fake_put(fake, fake->code_type + at->type_name, name, 8);
    return fake;
}

uint64_t fake_string(struct fake_python *fake, const void *characters, size_t count, size_t width) {
    const struct python_layout *layout = &fake->layout;
    bool is_ascii = width == 1;
    for (size_t i = 0; is_ascii && i < count; i++)
        is_ascii = ((const uint8_t *)characters)[i] < 0x80;
    size_t header_size = layout->at.string_ascii_data + (is_ascii ? 0 : layout->string_compact_size);
    uint64_t string = allocate(fake, header_size + count * width);
    fake_put(fake, string + layout->at.string_length, count, 8);
    fake_put(fake, string + layout->at.string_state,
             (width | 8 | (is_ascii ? 16 : 0)) << layout->string_kind_shift, 4);
    put_bytes(fake, string + header_size, characters, count * width);
    return string;
}

uint64_t fake_code(struct fake_python *fake, const char *name, int first_line) {
    static const uint8_t tables[][4] = {[PYTHON_LINES_LNOTAB] = {0, 1, 2, 1},
                                        [PYTHON_LINES_RANGES] = {2, 1, 2, 1},
                                        [PYTHON_LINES_LOCATIONS] = {0xe8, 2, 0xe8, 2}};
    const struct python_offsets *at = &fake->layout.at;
    uint64_t table = allocate(fake, at->bytes_data + sizeof tables[0]);
    fake_put(fake, table + at->object_size, sizeof tables[0], 8);
    put_bytes(fake, table + at->bytes_data, tables[fake->layout.line_format], sizeof tables[0]);
    uint64_t code = allocate(fake, fake->layout.code_size + 16);
    fake_put(fake, code + at->object_type, fake->code_type, 8);
    fake_put(fake, code + at->object_size, 2, 8);
    fake_put(fake, code + at->code_name, fake_string(fake, name, strlen(name), 1), 8);
    fake_put(fake, code + at->code_file, fake_string(fake, "job.py", 6, 1), 8);
    fake_put(fake, code + at->code_line_table, table, 8);
    fake_put(fake, code + at->code_first_line, (uint64_t)first_line, 4);
    if (at->code_version)
        fake_put(fake, code + at->code_version, code, 4);
    return code;
}

static uint64_t push_frame(struct fake_python *fake, uint8_t state) {
    uint64_t frame = allocate(fake, fake->layout.frame_size);
    fake_put(fake, frame + fake->layout.at.frame_caller, fake_word(fake, fake->top_frame_slot), 8);
    fake_put(fake, frame + fake->layout.at.frame_state, state, 1);
    fake_put(fake, fake->top_frame_slot, frame, 8);
    return frame;
}

uint64_t fake_call(struct fake_python *fake, uint64_t code, int instruction) {
    const struct python_layout *layout = &fake->layout;
    const struct python_offsets *at = &layout->at;
    if (layout->has_shims)
        push_frame(fake, OWNER_SHIM);
    uint64_t frame = push_frame(fake, layout->executing_state), offset = 2 * (uint64_t)instruction;
    fake_put(fake, frame + at->frame_code, code, 8);
    if (layout->has_frame_objects)
        fake_put(fake, frame + at->frame_instruction, offset / layout->instruction_size, 4);
    else
        fake_put(fake, frame + at->frame_instruction, code + at->code_bytecode + offset, 8);
    if (at->frame_is_entry)
        fake_put(fake, frame + at->frame_is_entry, 1, 1);
    return frame;
}
