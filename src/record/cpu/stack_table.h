#pragma once

/* Numbers stacks as the nodes of one tree, and makes a record of each function and node that is new. Each
 * function here puts a frame on top of the stack `parent`, and returns the new stack. */

#include "observe/cpu/unwind.h"
#include "observe/python/sampler.h"
#include "record/cpu/records.h"

enum stack_mark { MARK_CUT, MARK_FAILED, MARK_GUESSED, MARK_GENERATED, MARK_INNER_PYTHON, MARK_TOO_MANY };

/* Set `records` and zero the rest. */
struct stack_table {
    record_list *records;
    struct intern_table functions, nodes;
};

uint32_t stack_add_native(struct stack_table *table, uint32_t parent, const struct native_frame *frame);
uint32_t stack_add_python(struct stack_table *table, uint32_t parent, const struct python_sampler *sampler,
                          struct python_frame frame);
uint32_t stack_add_mark(struct stack_table *table, uint32_t parent, enum stack_mark mark);
/* -1 stands for a thread that is blocked in none, as by a page fault. */
uint32_t stack_add_system_call(struct stack_table *table, uint32_t parent, int call);
void stack_table_free(struct stack_table *table);
