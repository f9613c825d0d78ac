#pragma once

/* Reads machine code, where registers or rules are missing. */

#include "observe/cpu/code_map.h"

/* Whether a call lies before the address. `callee` gets where it leads, or 0 if it is indirect. */
bool follows_call_instruction(const struct code_map *map, uint64_t address, uint64_t *callee);
/* /proc shows only the stack and instruction pointers of a blocked thread. This finds the frame pointer of a
 * function that has one, from the room that its prologue takes. 0 if no return address lies where one should.
 */
uint64_t frame_pointer_find(const struct code_map *map, const struct code_place *place, uint64_t sp,
                            const struct word_reader *stack);
