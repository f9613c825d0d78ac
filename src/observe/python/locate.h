#pragma once

/* Finds the CPython in a process, from its memory alone: the files on disk may have changed since. */

#include "observe/python/layout.h"
#include "observe/python/sampler.h"

struct python_runtime {
    uint64_t address; /* of _PyRuntime */
    struct python_layout layout;
    char version[40];
};

enum python_search python_locate(const struct process *process, struct python_runtime *runtime,
                                 struct error *err);
