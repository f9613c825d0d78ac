#include "observe/cpu/machine_code.h"

#include <sys/param.h>

#define PROLOGUE_BYTES 128
#define MAX_ADJUSTMENTS 8
#define MAX_SEARCH_BYTES 2048
#define CALL_BYTES 7

/* e8 is a direct call, and ff /2 an indirect one. */
bool follows_call_instruction(const struct code_map *map, uint64_t address, uint64_t *callee) {
    uint8_t code[CALL_BYTES];
    if (!code_map_has(map, address) || !process_read(map->process, address - sizeof code, code, sizeof code))
        return false;
    struct bytes last = {code + CALL_BYTES - 4, code + CALL_BYTES, false};
    *callee = code[CALL_BYTES - 5] == 0xe8 ? address + bytes_signed(&last, 4) : 0;
    for (size_t i = 0; i + 1 < CALL_BYTES; i++)
        if (code[i] == 0xff && (code[i + 1] & 0x38) == 0x10)
            return true;
    return *callee;
}

/* The frame's size below its frame pointer: with the pushed registers, and after each `sub $N, %rsp`. */
static size_t list_sizes(const struct code_place *place, uint64_t sizes[MAX_ADJUSTMENTS]) {
    const struct rule_row *row = &place->rules->row;
    sizes[0] = 0;
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        if (row->kinds[number] == RULE_AT_OFFSET && row->operands[number] < -16)
            sizes[0] = MAX(sizes[0], (uint64_t)(-16 - (int64_t)row->operands[number]));
    uint8_t code[PROLOGUE_BYTES];
    size_t count = 1, length = MIN(place->address - place->rules->function, sizeof code);
    if (!binary_read(place->binary, place->rules->function, code, length))
        return count;
    for (size_t i = 0; i + 3 < length && count < MAX_ADJUSTMENTS; i++) {
        struct bytes operand = {code + i + 3, code + length, false};
        if (code[i] == 0x48 && (code[i + 1] == 0x83 || code[i + 1] == 0x81) && code[i + 2] == 0xec) {
            sizes[count] = sizes[count - 1] + bytes_unsigned(&operand, code[i + 1] == 0x83 ? 1 : 4);
            count++;
        } else if (length - i >= 4 && memcmp(code + i, "\x48\x83\xc4\x80", 4) == 0) { /* add $-128, %rsp */
            sizes[count] = sizes[count - 1] + 128;
            count++;
        }
    }
    return count;
}

uint64_t frame_pointer_find(const struct code_map *map, const struct code_place *place, uint64_t sp,
                            const struct word_reader *stack) {
    uint64_t sizes[MAX_ADJUSTMENTS], word, callee,
        function = place->rules->function + place->binary->image.bias;
    size_t count = list_sizes(place, sizes);
    /* The largest first: within the frame lie return addresses of calls that are long over. */
    for (size_t i = count; i-- && !place->rules->is_split_off;)
        if ((sp + sizes[i]) % 16 == 0 && stack->read(stack->context, sp + sizes[i] + 8, &word) &&
            follows_call_instruction(map, word, &callee))
            return sp + sizes[i];
    /* The frame has grown since, by alignment, alloca or arguments. Only a sure sign counts here. */
    uint64_t from = (sp + sizes[count - 1]) / 16 * 16;
    for (uint64_t at = from; at - from < MAX_SEARCH_BYTES && stack->read(stack->context, at + 8, &word);
         at += 16)
        if (follows_call_instruction(map, word, &callee) && callee == function)
            return at;
    return 0;
}
