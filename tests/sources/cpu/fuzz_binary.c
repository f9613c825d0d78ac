#include "fuzz_binary.h"

#include "base/cleanup.h"
#include "observe/cpu/binary.h"
#include "observe/cpu/frame_rules.h"

#include <sys/mman.h>

#define FIRST_ADDRESS 0x1000
#define ADDRESS_STEP 23
#define ADDRESSES 20

static bool read_input(const void *context, uint64_t address, void *buffer, size_t size) {
    return binary_read(context, address, buffer, size);
}

static bool read_word(void *context, uint64_t address, uint64_t *word) {
    return binary_read(context, address % 4096, word, sizeof *word);
}

static bool unwind_one(struct binary *binary, uint64_t address) {
    AUTO(eh_entry_free) struct eh_entry entry;
    AUTO(intern_free) struct intern_table expressions = {0};
    struct frame_rules rules;
    if (!eh_frame_find(&binary->frames, address, &entry) ||
        !frame_rules_compute(&entry, address, &expressions, &rules))
        return false;
    if (rules.function > address)
        abort();
    struct registers registers = {.known = (1 << REGISTER_COUNT) - 1};
    return frame_rules_apply(&rules.row, &expressions, &(struct word_reader){read_word, binary}, &registers);
}

int fuzz_binary(const uint8_t *input, size_t size) {
    struct binary *binary = must_calloc(1, sizeof *binary);
    *binary = (struct binary){
        .fd = memfd_create("input", 0),
        .image = {.segments = {{.p_type = PT_LOAD, .p_filesz = size}}, .segment_count = 1},
        .frames = {read_input, binary, size < 2 ? 0 : input[size - 2] | input[size - 1] << 8},
    };
    if (write(binary->fd, input, size) != (ssize_t)size)
        abort();
    binary_read_sections(binary);
    struct symbol_query queries[ADDRESSES] = {0};
    int unwound = 0;
    for (size_t i = 0; i < ADDRESSES; i++) {
        queries[i].address = FIRST_ADDRESS + i * ADDRESS_STEP;
        unwound += unwind_one(binary, queries[i].address);
    }
    binary_find_symbols(binary, queries, ADDRESSES);
    for (size_t i = 0; i < ADDRESSES; i++)
        free(queries[i].name);
    binary_free(binary);
    return unwound;
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size) {
    fuzz_binary(input, size);
    return 0;
}
