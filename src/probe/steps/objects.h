#pragma once

/* Looks at the job's objects without running any of its code. Each function takes NULL, and leaves no
 * exception set. */

#include "probe/python/api.h"

/* What an object stores under a name: never a property's value, nor __getattr__'s. A new reference, or NULL.
 */
py_object *object_field(py_object *object, const char *name);
/* Of a list or a tuple; -1 for anything else. */
ssize_t object_length(py_object *sequence);
/* Borrowed, or NULL. */
py_object *object_item(py_object *sequence, ssize_t index);
/* -1 unless it is an int. */
int64_t object_integer(py_object *object);
/* What a module that the job has imported holds under a name. Borrowed, or NULL. */
py_object *object_of_module(const char *module, const char *name);

enum scalar_type { SCALAR_FLOAT32, SCALAR_FLOAT64, SCALAR_FLOAT16, SCALAR_BFLOAT16, SCALAR_TYPE_COUNT };

struct scalar_tensor {
    uint64_t address;
    enum scalar_type type;
    int device;   /* -1 on the host */
    void *stream; /* the current one of that CUDA device */
};

/* These two take plain tensors only, since a subclass runs code of its own. The first gives -1 for others. */
int64_t tensor_rows(py_object *tensor);
bool tensor_find_scalar(py_object *tensor, struct scalar_tensor *scalar_ret);
