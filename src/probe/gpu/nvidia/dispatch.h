#pragma once

#include <stddef.h>

/* The pointer in libcuda's data through which one of its exported functions goes, or NULL if the code does
 * not have the known shape. Every caller passes there: a shared or static runtime, cuBLAS, Triton, and
 * whoever got the address from cuGetProcAddress. */
void **dispatch_find_slot(const unsigned char *code, size_t size);
