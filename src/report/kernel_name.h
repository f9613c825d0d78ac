#pragma once

#include <stddef.h>

/* A C++ kernel's name without its return type, namespaces and parameters, and of its template arguments only
 * the words that say what it does: "vectorized_elementwise_kernel<CUDAFunctor_add, BFloat16>". The caller
 * frees. */
char *kernel_name_shorten(const char *name);
/* Shortens each name, and adds what tells apart those that would read the same. The caller frees each. */
void kernel_names_shorten(const char *const *names, size_t count, char **short_names);
