/* Applies a row of rules. Of DWARF's expressions it knows the operations that compilers, linkers, libc and
 * OpenSSL put in call frame information. */

#include "observe/cpu/frame_rules.h"

#include <dwarf.h>

#define STACK_SIZE 16
/* rbx, rbp and r12 to r15: a call may change the others. */
#define PRESERVED_REGISTERS 0xf048

struct evaluation {
    const struct intern_table *expressions;
    const struct word_reader *memory;
    const struct registers *registers;
    struct bytes program;
    uint64_t stack[STACK_SIZE];
    size_t depth;
};

static void push(struct evaluation *state, uint64_t value) {
    state->program.failed |= state->depth == STACK_SIZE;
    if (!state->program.failed)
        state->stack[state->depth++] = value;
}

static uint64_t pop(struct evaluation *state) {
    state->program.failed |= !state->depth;
    return state->program.failed ? 0 : state->stack[--state->depth];
}

static uint64_t combine(struct evaluation *state, uint8_t code) {
    uint64_t right = pop(state), left = pop(state);
    switch (code) {
    case DW_OP_and:
        return left & right;
    case DW_OP_or:
        return left | right;
    case DW_OP_plus:
        return left + right;
    case DW_OP_minus:
        return left - right;
    case DW_OP_mul:
        return left * right;
    case DW_OP_shl:
        return left << right % 64;
    case DW_OP_ge:
        return (int64_t)left >= (int64_t)right;
    default:
        state->program.failed = true;
        return 0;
    }
}

static uint64_t operate(struct evaluation *state, uint8_t code) {
    struct bytes *program = &state->program;
    uint64_t word = 0;
    if (code >= DW_OP_lit0 && code <= DW_OP_lit31)
        return code - DW_OP_lit0;
    if (code >= DW_OP_breg0 && register_is_known(state->registers, code - DW_OP_breg0))
        return state->registers->values[code - DW_OP_breg0] + bytes_leb(program, true);
    if (code >= DW_OP_const1u && code <= DW_OP_const8s)
        return (code & 1 ? bytes_signed : bytes_unsigned)(program, 1U << (code - DW_OP_const1u) / 2);
    if (code == DW_OP_constu || code == DW_OP_consts)
        return bytes_leb(program, code == DW_OP_consts);
    if (code == DW_OP_plus_uconst)
        return pop(state) + bytes_leb(program, false);
    if (code != DW_OP_deref)
        return combine(state, code);
    uint64_t address = pop(state);
    program->failed = program->failed || !state->memory->read(state->memory->context, address, &word);
    return word;
}

static bool evaluate(struct evaluation *state, uint32_t id, uint64_t base, uint64_t *result) {
    const uint8_t *code = intern_key(state->expressions, id);
    state->program = (struct bytes){code, code + state->expressions->keys.items[id - 1].size, false};
    state->depth = 0;
    push(state, base);
    while (bytes_left(&state->program)) {
        uint8_t operation = bytes_unsigned(&state->program, 1);
        if (operation == DW_OP_drop)
            pop(state);
        else
            push(state, operate(state, operation));
    }
    *result = pop(state);
    return !state->program.failed;
}

static bool recover(struct evaluation *state, const struct rule_row *row, unsigned number, uint64_t base,
                    uint64_t *value) {
    const struct word_reader *memory = state->memory;
    int32_t operand = row->operands[number];
    switch (row->kinds[number]) {
    case RULE_SAME:
        *value = state->registers->values[number];
        return (state->registers->known & PRESERVED_REGISTERS) >> number & 1;
    case RULE_AT_OFFSET:
        /* An epilogue pops registers and leaves their rules, which then point below the copy of the stack. */
        if (base + operand < state->registers->values[REGISTER_SP]) {
            *value = state->registers->values[number];
            return number != REGISTER_IP && register_is_known(state->registers, number);
        }
        return memory->read(memory->context, base + operand, value);
    case RULE_IS_OFFSET:
        *value = base + operand;
        return true;
    case RULE_IS_REGISTER:
        *value = state->registers->values[(uint32_t)operand % REGISTER_COUNT];
        return register_is_known(state->registers, operand);
    case RULE_AT_EXPRESSION:
        return evaluate(state, operand, base, value) && memory->read(memory->context, *value, value);
    case RULE_IS_EXPRESSION:
        return evaluate(state, operand, base, value);
    default:
        return false;
    }
}

bool frame_rules_apply(const struct rule_row *row, const struct intern_table *expressions,
                       const struct word_reader *memory, struct registers *registers) {
    struct evaluation state = {.expressions = expressions, .memory = memory, .registers = registers};
    uint64_t base, value;
    if (!row->base_expression && register_is_known(registers, row->base_register))
        base = registers->values[row->base_register] + row->base_offset;
    else if (!row->base_expression || !evaluate(&state, row->base_expression, 0, &base))
        return false;
    struct registers caller = {0};
    register_set(&caller, REGISTER_SP, base);
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        if (recover(&state, row, number, base, &value))
            register_set(&caller, number, value);
    if (!register_is_known(&caller, REGISTER_IP) && row->kinds[REGISTER_IP] != RULE_UNDEFINED)
        return false;
    *registers = caller;
    return true;
}
