#pragma once

#include "probe/python/api.h"

/* 3.12 fuses pairs of loads and stores when it makes code. Monitoring splits them, and nothing of its own
 * joins them again, which would leave the job slower for good. For code that is no longer instrumented. */
void fuse_instructions(py_object *code);
