#pragma once

/* Numbers the functions that a sampler has seen. */

#include "base/intern.h"
#include "observe/python/sampler.h"

/* Past this, new functions share one id: a job may compile new ones for ever. */
#define PYTHON_FUNCTIONS_MAX_BYTES (16 << 20)

/* Names must fit PYTHON_TEXT_SIZE. */
uint32_t python_functions_add(struct intern_table *functions, const char *name, const char *file,
                              int first_line);
/* Fills in the frame's function, file and first line from its id. They hold until the next add. */
void python_functions_describe(const struct intern_table *functions, struct python_frame *frame);
/* The id of the frame that stands for all those beyond the depth limit. */
uint32_t python_functions_cut_mark(struct intern_table *functions);
