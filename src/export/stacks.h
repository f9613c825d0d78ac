#pragma once

/* What the formats of stacks share. */

#include "export/export.h"

#define STACK_KINDS 6

/* By enum flame_kind, as --stacks takes them. */
extern const char *const stack_kind_names[STACK_KINDS];

/* The kind that the job chose; else GPU time, Python samples, host time, CPU time, time off the CPU or
 * memory, whichever it has first. It fails if there are no such stacks. */
int stacks_choose(const struct export_job *job, enum flame_kind *kind_ret, struct error *err);
/* Whether any of the job's processes has rows for the kind. Returns -1 on failure. */
int stacks_exist(const struct export_job *job, enum flame_kind kind, struct error *err);
