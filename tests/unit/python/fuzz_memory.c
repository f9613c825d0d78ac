#include "fuzz_memory.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "fake_python.h"
#include "observe/python/functions.h"
#include "observe/python/stack_reader.h"
#include "observe/python/thread_states.h"

#define WRITE_SIZE 8 /* when, what, where (2 bytes), value (4 bytes) */
#define MAX_THREADS_READ 4

struct writes {
    const uint8_t *input;
    size_t size;
};

static void require(bool holds) {
    if (!holds)
        abort();
}

static void decode_lines(enum python_line_format format, const uint8_t *table, size_t size) {
    struct python_line_cursor cursor =
        python_lines_start(format, table, size, size >= 4 ? int_at(table, 0) : 1);
    struct python_line_range range;
    uint32_t end = 0;
    for (size_t count = 0; python_lines_next(&cursor, &range); count++) {
        require(count <= size && range.end >= end && range.line >= 0);
        end = range.end;
    }
}

static void apply_write(struct fake_python *fake, const uint8_t *write) {
    size_t words = fake->used / 8, word = (size_t)(write[2] | write[3] << 8) % words;
    /* Most of an interpreter's state is never read, so the last words, the code and frames, get half. */
    uint64_t address = FAKE_BASE + 8 * (write[1] & 0x80 ? word : words - 1 - word % 512);
    int32_t value = int_at(write, 4);
    if (write[1] & 1)
        fake_put(fake, address, FAKE_BASE + 8 * ((uint32_t)value % words), 8);
    else if (write[1] & 2)
        fake_put(fake, address + (write[1] >> 2 & 7), (uint8_t)value, 1);
    else
        fake_put(fake, address, (uint64_t)(int64_t)value, 8);
}

static void apply_due_writes(struct fake_python *fake) {
    const struct writes *writes = fake->run_context;
    for (size_t at = 0; at + WRITE_SIZE <= writes->size && fake->reads <= 128; at += WRITE_SIZE)
        if (fake->reads == (writes->input[at] < 128 ? writes->input[at] + 1U : 1))
            apply_write(fake, writes->input + at);
}

static void require_utf8(const char *text) {
    AUTO_FREE char *valid = text_valid_utf8(text);
    require(strcmp(valid, text) == 0);
}

static void read_stacks(struct fake_python *fake, const struct python_layout *layout) {
    static struct python_thread_states states;
    python_thread_states_read(&fake->reader, layout, fake->runtime, &states);
    AUTO_FREE struct python_stack_reader *stacks = must_calloc(1, sizeof *stacks);
    python_stack_reader_init(stacks, &fake->reader, layout);
    python_frame_list frames = {0};
    for (size_t i = 0; states.count && i < MAX_THREADS_READ; i++) {
        python_stack_reader_read(stacks, states.items[i % states.count].address,
                                 (int64_t)(i + 100 * !!i) * MILLISECOND_NS, &frames);
        require(frames.count <= PYTHON_MAX_DEPTH + 1);
        LIST_EACH (frame, &frames) {
            python_functions_describe(&stacks->functions, frame);
            require_utf8(frame->function);
            require_utf8(frame->file);
            require(frame->line >= 0);
        }
    }
    free(frames.items);
    python_stack_reader_free(stacks);
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size) {
    decode_lines(PYTHON_LINES_LNOTAB, input, size);
    decode_lines(PYTHON_LINES_RANGES, input, size);
    decode_lines(PYTHON_LINES_LOCATIONS, input, size);
    if (!size)
        return 0;
    int minor = PYTHON_OLDEST_MINOR + input[0] % (PYTHON_NEWEST_MINOR - PYTHON_OLDEST_MINOR + 1);
    AUTO_FREE struct fake_python *fake = fake_python_new(minor);
    for (int depth = 0; depth < 8; depth++)
        fake_call(fake, fake_code(fake, depth % 2 ? "step" : "\xe9tape", 10 * depth), depth % 2);
    struct writes writes = {input + 1, size - 1};
    fake->reads = 0;
    fake->run = apply_due_writes;
    fake->run_context = &writes;
    struct python_layout layout;
    if (python_layout_load(minor, &fake->reader, fake->runtime, &layout))
        read_stacks(fake, &layout);
    return 0;
}
