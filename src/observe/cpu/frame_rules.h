#pragma once

/* How to get from a frame to its caller's, at one instruction: DWARF's call frame information. */

#include "base/intern.h"
#include "observe/cpu/eh_frame.h"

/* DWARF's numbers on x86-64. */
enum { REGISTER_BP = 6, REGISTER_SP = 7, REGISTER_IP = 16, REGISTER_COUNT };

struct registers {
    uint64_t values[REGISTER_COUNT];
    uint32_t known; /* a bit for each */
};

static inline bool register_is_known(const struct registers *registers, uint64_t number) {
    return number < REGISTER_COUNT && registers->known >> number & 1;
}

static inline void register_set(struct registers *registers, unsigned number, uint64_t value) {
    registers->values[number] = value;
    registers->known |= 1U << number;
}

enum rule_kind {
    RULE_SAME,
    RULE_UNDEFINED,
    RULE_AT_OFFSET, /* from the frame's base, which is the caller's stack pointer */
    RULE_IS_OFFSET,
    RULE_IS_REGISTER,
    RULE_AT_EXPRESSION, /* the operand is its id */
    RULE_IS_EXPRESSION,
};

struct rule_row {
    uint32_t base_register, base_expression; /* the second is 0 if the first counts */
    int32_t base_offset;
    int32_t operands[REGISTER_COUNT];
    uint8_t kinds[REGISTER_COUNT];
};

struct frame_rules {
    uint64_t function; /* its start */
    struct rule_row row;
    bool is_signal_frame;
    bool is_split_off; /* it starts inside a frame, as the rarely run part of a function does */
};

/* False if the entry is damaged. Expressions are added to the table. */
bool frame_rules_compute(const struct eh_entry *entry, uint64_t address, struct intern_table *expressions,
                         struct frame_rules *rules);

struct word_reader {
    bool (*read)(void *context, uint64_t address, uint64_t *word);
    void *context;
};

/* Replaces the registers with the caller's. Its instruction pointer is not known for the outermost frame.
 * False if the caller cannot be found. */
bool frame_rules_apply(const struct rule_row *row, const struct intern_table *expressions,
                       const struct word_reader *memory, struct registers *registers);
