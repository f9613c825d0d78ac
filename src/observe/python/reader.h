#pragma once

/* Access to an interpreter's memory. Whatever it yields may be half-written, freed or forged. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct python_reader {
    /* All or nothing. */
    bool (*read)(void *context, uint64_t address, void *buffer, size_t size);
    void *context;
};

static inline bool python_read(const struct python_reader *reader, uint64_t address, void *buffer,
                               size_t size) {
    return reader->read(reader->context, address, buffer, size);
}

static inline bool python_read_word(const struct python_reader *reader, uint64_t address, uint64_t *word) {
    return python_read(reader, address, word, sizeof *word);
}

/* Fields of a structure that was copied out. */
static inline uint64_t word_at(const uint8_t *copy, size_t offset) {
    uint64_t word;
    memcpy(&word, copy + offset, sizeof word);
    return word;
}

static inline int32_t int_at(const uint8_t *copy, size_t offset) {
    int32_t number;
    memcpy(&number, copy + offset, sizeof number);
    return number;
}

/* Brent's method: notices that a linked list has led back into itself. Zero is the start. */
struct cycle_guard {
    uint64_t mark, steps;
};

static inline bool cycle_guard_trips(struct cycle_guard *guard, uint64_t address) {
    if (address == guard->mark)
        return true;
    guard->steps++;
    if ((guard->steps & (guard->steps - 1)) == 0)
        guard->mark = address;
    return false;
}
