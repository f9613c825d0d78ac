#pragma once

#include "probe/python/api.h"

/* The code of the function that a qualified name stands for in a module's namespace, behind any decorators.
 * A new reference, or NULL. It runs none of the job's code. With the GIL. */
py_object *find_code(py_object *module_names, const char *qualname);
/* Visits what torch.compile has made of the code so far, and runs in its place. */
void find_compiled_copies(py_object *code, void (*visit)(py_object *copy));
/* Its position, or SIZE_MAX. */
size_t find_parameter(py_object *code, const char *name);
