#pragma once

#include "store/summary/kernels.h"

/* Appends a step_summary_row for each whole iteration, if the GPU's work has a period. It reads the process's
 * events again, all of which `kernels` must hold. */
int steps_infer(struct profile *profile, size_t process, const struct kernels *kernels, struct row_list *rows,
                struct error *err);
