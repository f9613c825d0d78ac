#pragma once

/* A heap's moments, cut into steps. */

#include "store/memory/history.h"

/* Step `first + i` leads from the moment `bounds[i]` to the next. No steps means no bounds. */
struct memory_steps {
    LIST(struct step_bound) bounds;
    int64_t first;
    enum memory_step_origin origin;
    uint32_t stack_id; /* of the allocation that begins each */
    bool trains;       /* so that no request's state lasts from step to step */
    bool ends_in_evaluation;
};

struct step_bound {
    uint32_t moment;
    int64_t time_ns;
};

/* The process's own steps, which are step_summary_row; where it has none, the period of the allocations. */
struct memory_steps memory_steps_find(const struct memory_history *history, const struct memory_heap *heap,
                                      const struct row_list *process_steps);
/* The bounds before a moment: 0 before the first step, and one more in each. */
size_t memory_steps_passed(const struct memory_steps *steps, uint32_t moment);
/* UNKNOWN_NUMBER outside all steps. */
int64_t memory_step_at(const struct memory_steps *steps, uint32_t moment);
