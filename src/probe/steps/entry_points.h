#pragma once

/* The Python functions whose calls show a job's steps. */

#include "probe/python/watch.h"
#include "wire/steps.h"

/* Reads a batch or a loss from a call, and sends it. */
typedef void call_reader(const struct watch_call *call);

struct entry_point {
    struct watched_function function;
    enum step_role role;
    const char *subject; /* the variable that tells one optimizer or module from another, or NULL */
    call_reader *on_enter, *on_leave; /* may be NULL */
};

extern const struct entry_point entry_points[];
extern const size_t entry_point_count;
