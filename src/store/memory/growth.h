#pragma once

#include "store/memory/holders.h"
#include "store/memory/steps.h"

/* Fills the summary's figures of growth, and stores the stacks that grow, leak and reserve. */
void memory_measure_growth(const struct memory_heap *heap, const struct memory_steps *steps,
                           struct memory_summary_row *summary, const struct holder_table *holders,
                           uint32_t moment_id);
