#include "observe/cpu/unwind.h"

#include "observe/cpu/frame_pointer.h"

#define PAGE_BYTES 4096

struct unwinder {
    struct code_map *map;
    struct stack_copy *copy;
    struct registers registers;
    struct word_reader memory;
    bool ran_out; /* the last step wanted a word beyond the copy */
};

static void grow_copy(struct stack_copy *copy, const struct process *process, uint64_t wanted) {
    size_t size = wanted + -(copy->start + wanted) % PAGE_BYTES;
    if (size <= copy->capacity &&
        process_read(process, copy->start + copy->size, copy->bytes + copy->size, size - copy->size))
        copy->size = size;
}

static bool read_stack(void *context, uint64_t address, uint64_t *word) {
    struct unwinder *unwinder = context;
    struct stack_copy *copy = unwinder->copy;
    uint64_t offset = address - copy->start;
    if (offset < copy->capacity && offset + sizeof *word > copy->size)
        grow_copy(copy, unwinder->map->process, offset + sizeof *word);
    if (offset > copy->size || copy->size - offset < sizeof *word) {
        unwinder->ran_out = true;
        return false;
    }
    memcpy(word, copy->bytes + offset, sizeof *word);
    return true;
}

static bool step_by_rules(struct unwinder *unwinder, const struct code_place *place) {
    struct registers *registers = &unwinder->registers;
    const struct rule_row *row = &place->rules->row;
    if (row->base_register == REGISTER_BP && !row->base_expression &&
        !register_is_known(registers, REGISTER_BP)) {
        uint64_t bp =
            frame_pointer_find(unwinder->map, place, registers->values[REGISTER_SP], &unwinder->memory);
        unwinder->ran_out = false;
        if (bp)
            register_set(registers, REGISTER_BP, bp);
    }
    return frame_rules_apply(row, &unwinder->map->expressions, &unwinder->memory, registers);
}

static bool step_by_frame_pointer(struct unwinder *unwinder) {
    struct registers *registers = &unwinder->registers;
    uint64_t bp = registers->values[REGISTER_BP], caller_bp, return_address;
    bool found = register_is_known(registers, REGISTER_BP) && read_stack(unwinder, bp, &caller_bp) &&
                 read_stack(unwinder, bp + 8, &return_address) && code_map_has(unwinder->map, return_address);
    unwinder->ran_out = false;
    if (!found)
        return false;
    *registers = (struct registers){0};
    register_set(registers, REGISTER_BP, caller_bp);
    register_set(registers, REGISTER_SP, bp + 16);
    register_set(registers, REGISTER_IP, return_address);
    return true;
}

static enum unwind_end walk(struct unwinder *unwinder, struct native_stack *stack) {
    const struct registers *registers = &unwinder->registers;
    for (bool follows_call = false, had_rules = true; stack->depth < UNWIND_MAX_DEPTH;) {
        uint64_t sp = registers->values[REGISTER_SP];
        struct code_place place;
        /* A call can be a function's last instruction, so its return address may lie in the next one. */
        if (!code_map_find(unwinder->map, registers->values[REGISTER_IP] - follows_call, &place))
            return UNWIND_FAILED;
        const struct frame_rules *rules = place.rules;
        struct native_frame *frame = &stack->frames[stack->depth++];
        *frame = (struct native_frame){.binary = place.binary,
                                       .function = rules ? rules->function : place.address,
                                       .is_split_off = rules && rules->is_split_off};
        if (rules && !had_rules)
            frame[-1].may_hide_caller = true;
        if (rules && rules->row.kinds[REGISTER_IP] == RULE_UNDEFINED)
            return UNWIND_WHOLE;
        unwinder->ran_out = false;
        if (!(rules ? step_by_rules(unwinder, &place) : step_by_frame_pointer(unwinder)))
            return unwinder->ran_out ? UNWIND_CUT : UNWIND_FAILED;
        had_rules = rules;
        follows_call = !rules || !rules->is_signal_frame;
        if (follows_call && registers->values[REGISTER_SP] < sp + (stack->depth > 1))
            return UNWIND_FAILED;
        frame->stack_bytes = registers->values[REGISTER_SP] - sp;
    }
    return UNWIND_CUT;
}

void unwind(struct code_map *map, struct registers registers, struct stack_copy *copy,
            struct native_stack *stack) {
    struct unwinder unwinder = {map, copy, registers, {read_stack, &unwinder}, false};
    stack->depth = 0;
    stack->end = walk(&unwinder, stack);
}
