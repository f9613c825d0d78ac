#pragma once

#include "analyze/analysis.h"

#include <stdio.h>

/* Prints a step's keys of JSON, each after a comma. The index is its place in step_summary. */
void write_step_flops(FILE *out, const struct analysis *analysis, size_t step_index);
