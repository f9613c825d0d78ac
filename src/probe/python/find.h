#pragma once

#include "probe/python/api.h"

/* The code of the function that a qualified name stands for in a module's namespace, behind any decorators.
 * A new reference, or NULL. It runs none of the job's code. With the GIL. */
py_object *find_code(py_object *module_names, const char *qualname);
