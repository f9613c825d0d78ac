#pragma once

/* Turns the probe's frames into rows of native_stacks. */

#include "observe/cpu/code_map.h"
#include "record/cpu/records.h"
#include "record/probe_rows.h"
#include "store/row_list.h"

/* Set `rows` and `code.process`, and zero the rest. */
struct memory_stacks {
    struct probe_rows *rows;
    struct code_map code;
    struct tally ids; /* by the probe's key */
    struct intern_table nodes, function_keys;
    /* Reading symbols is slow, so native frames are stored last. Their `function` is a place in `functions`.
     */
    LIST(struct native_stack_row) unnamed;
    record_list functions;
};

void memory_stacks_add(struct memory_stacks *stacks, const struct memory_record *record);
/* 0 for a stack that is empty, or was not sent. */
uint32_t memory_stacks_find(const struct memory_stacks *stacks, uint64_t key);
void memory_stacks_close(struct memory_stacks *stacks);
