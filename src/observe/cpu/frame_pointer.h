#pragma once

/* /proc shows only the stack and instruction pointers of a blocked thread. This finds the frame pointer of a
 * function that has one, from the room that its prologue takes. */

#include "observe/cpu/code_map.h"

/* 0 if no return address lies where one should. */
uint64_t frame_pointer_find(const struct code_map *map, const struct code_place *place, uint64_t sp,
                            const struct word_reader *stack);
