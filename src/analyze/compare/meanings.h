#pragma once

/* What names say in any framework. Case and the way that words are joined do not matter. */

#include "store/flops/rows.h"
#include "store/summary/families.h"
#include "store/summary/steps/rows.h"

/* PHASE_COUNT for none. */
enum step_phase stage_of_annotation(const char *name);
enum step_phase stage_of_operator(const char *name);
enum kernel_family family_of_operator(const char *name);
/* Of what a kernel multiplies. */
enum number_type number_type_of_kernel(const char *name);
