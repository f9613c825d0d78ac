#pragma once

/* The parts of the layer `cpu`. The caller frees each `char *`. */

#include "report/cpu/view.h"
#include "report/layers.h"

void cpu_tell(const struct page *page, const struct overview *overview);
void cpu_print(const struct page *page, const struct analysis *analysis);

/* A C++ name without its return type, parameters and template arguments. */
char *native_name_shorten(const char *name);
/* "libc" for "/lib/libc.so.6". NULL for NULL. */
char *describe_library(const char *path);
/* "read in load_batch, under main (train.py:12)". */
char *describe_wait_place(const struct cpu_wait_place *place);
/* "12 trainer", or "12". */
char *describe_thread(const struct cpu_thread *thread);
