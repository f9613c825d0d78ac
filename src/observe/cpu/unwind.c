#include "observe/cpu/unwind.h"

#include "observe/cpu/machine_code.h"

#define PAGE_BYTES 4096
#define MAX_SCAN_BYTES (32 << 10)
#define MAX_GUESSES 8

struct unwinder {
    struct code_map *map;
    struct stack_copy *copy;
    struct registers registers;
    struct word_reader memory;
    bool ran_out; /* the last step wanted a word beyond the copy */
    /* Of the innermost frame that has no rules; 0 if there is none. */
    size_t unruled_depth;
    uint64_t unruled_sp;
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

/* Goes on from the frames that the stack has, the last of which had no rules. */
static enum unwind_end walk(struct unwinder *unwinder, struct native_stack *stack) {
    const struct registers *registers = &unwinder->registers;
    for (bool follows_call = stack->depth, had_rules = !stack->depth; stack->depth < UNWIND_MAX_DEPTH;) {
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
        if (!had_rules)
            frame[-1].has_guessed_caller = rules;
        if (!rules && !unwinder->unruled_depth) {
            unwinder->unruled_depth = stack->depth;
            unwinder->unruled_sp = sp;
        }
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

/* Most return addresses in a frame are left from calls that are over, of functions that have rules. `is_sure`
 * tells of a direct call of code that has none. */
static bool may_return_from_unruled(struct code_map *map, uint64_t address, bool *is_sure) {
    uint64_t callee;
    struct code_place place = {0};
    if (!follows_call_instruction(map, address, &callee) ||
        (callee && !(code_map_has(map, callee) && code_map_find(map, callee, &place))))
        return false;
    *is_sure = callee && !place.rules;
    /* One entry covers all the stubs through which other libraries are called. */
    return !place.rules || place.rules->function != place.address;
}

/* Matrix kernels, written by hand or generated, have neither rules nor a frame pointer. Their caller is taken
 * to be the first return address on the stack from which the rules lead to the thread's start. */
static bool guess_caller(struct unwinder *unwinder, struct native_stack *stack) {
    uint64_t start = unwinder->unruled_sp, word;
    int guesses = 0;
    bool is_sure;
    for (uint64_t at = start;
         at - start < MAX_SCAN_BYTES && guesses < MAX_GUESSES && read_stack(unwinder, at, &word);
         at += sizeof word) {
        if (!may_return_from_unruled(unwinder->map, word, &is_sure))
            continue;
        guesses++;
        unwinder->registers = (struct registers){0};
        register_set(&unwinder->registers, REGISTER_SP, at + sizeof word);
        register_set(&unwinder->registers, REGISTER_IP, word);
        stack->depth = unwinder->unruled_depth;
        if (walk(unwinder, stack) != UNWIND_WHOLE)
            continue;
        struct native_frame *caller = &stack->frames[unwinder->unruled_depth];
        caller[-1].has_guessed_caller = true;
        /* Any other call may as well be one of a function that has returned. Better to lack a frame. */
        if (!is_sure)
            memmove(caller, caller + 1, (--stack->depth - unwinder->unruled_depth) * sizeof *caller);
        return true;
    }
    return false;
}

void unwind(struct code_map *map, struct registers registers, struct stack_copy *copy,
            struct native_stack *stack) {
    struct unwinder unwinder = {
        .map = map, .copy = copy, .registers = registers, .memory = {read_stack, &unwinder}};
    stack->depth = 0;
    stack->end = walk(&unwinder, stack);
    if (stack->end != UNWIND_FAILED || !unwinder.unruled_depth)
        return;
    if (guess_caller(&unwinder, stack)) {
        stack->end = UNWIND_WHOLE;
        return;
    }
    /* The guesses have overwritten what the frame pointers gave. */
    stack->depth = 0;
    unwinder.registers = registers;
    stack->end = walk(&unwinder, stack);
}
