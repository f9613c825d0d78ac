#pragma once

/* Cuts a process's time into steps. Marks and work each come in order of their start, and a mark comes
 * before the work that was launched within it. */

#include "store/summary/kernels.h"
#include "store/summary/sweep.h"

struct steps;

struct steps *steps_start(const struct names *names);
void steps_add_span(struct steps *steps, const struct span_row *span);
void steps_add_work(struct steps *steps, const struct gpu_work *work, enum gpu_class class);
/* Frees `steps`, and appends step_summary_row. It may read the process's events again. */
int steps_finish(struct steps *steps, struct profile *profile, size_t process, const struct kernels *kernels,
                 struct row_list *rows, struct error *err);
