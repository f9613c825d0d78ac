#pragma once

/* What the names in a trace mean, whichever format holds them. */

#include "store/rows.h"

#include <stddef.h>

/* By the name of a CUDA or HIP function. It searches, so remember the answer for each name. */
enum api_call_kind api_call_kind_of(const char *name);
/* Whether a range's name is "ProfilerStep#N", perhaps with what emit_nvtx adds behind a comma. */
bool is_step_name(const char *name, size_t size);
