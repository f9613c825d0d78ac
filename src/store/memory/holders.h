#pragma once

/* Bytes by stack, of which the summary keeps the largest. */

#include "store/memory/history.h"

struct holder_table {
    const struct native_tree *stacks;
    struct row_list *rows; /* memory_holder_row */
};

/* `sums` holds memory_holder_row by stack. */
void holders_add(struct tally *sums, uint32_t stack_id, int64_t bytes, int64_t blocks);
void holders_add_live(struct tally *sums, const struct memory_heap *heap, uint32_t moment);
/* Stores the largest stacks and the largest lines, and frees the sums. */
void holders_store(const struct holder_table *table, struct tally *sums, uint32_t moment_id,
                   enum memory_measure measure);
