#pragma once

/* What the rules of the GPU's work share. */

#include "diagnose/rule.h"
#include "store/summary/spots/rows.h"

struct spot_sum {
    const struct analysis *analysis;
    unsigned kinds;                  /* a bit for each */
    struct work_spot_row total;      /* of the device where they cost most */
    const struct work_spot_row *top; /* the costliest row, or NULL */
};

struct spot_sum spot_sum_of(const struct analysis *analysis, unsigned kinds);
bool spot_sum_holds(const struct spot_sum *sum, const struct work_spot_row *row);
bool spot_is_in_most_steps(const struct spot_sum *sum);
/* Whether `ns` is that much of the process's time. */
bool spot_matters(const struct analysis *analysis, int64_t ns, int percent);

bool uses_pytorch(const struct analysis *analysis);

/* Gives the frame that stands for a stack, or NULL. */
typedef const struct stack_node *frame_chooser(const struct stack_node *stack);
/* The line that most of it comes from, by samples or else by traced calls; or none. `choose` may be NULL, for
 * the user's innermost frame. */
struct code_line spot_line(const struct spot_sum *sum, frame_chooser *choose);
