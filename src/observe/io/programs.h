#pragma once

/* For tracer.c: gets a tracer's programs into the kernel, and out again. */

#include "observe/io/tracer.h"

int programs_load(struct tracer *tracer, struct error *err);
/* Those that hang on tracepoints. */
int programs_attach(struct tracer *tracer, struct error *err);
void programs_unload(struct tracer *tracer);
