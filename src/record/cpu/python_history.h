#pragma once

/* Without eBPF, a running thread's Python stack can only be read between its samples. The outer frames that
 * all of the last few readings share were most likely there at the samples too. */

#include "record/cpu/merge.h"

#define PYTHON_HISTORY_LENGTH 8

typedef LIST(struct python_frame) python_reading; /* innermost first */

/* Zero is none. */
struct python_history {
    python_reading readings[PYTHON_HISTORY_LENGTH]; /* a ring */
    size_t count;
    python_reading shared;
};

/* Adds a reading, and returns what it and those before say of the samples since the last. The frames hold
 * until the next call. */
struct python_side python_history_add(struct python_history *history, const struct python_frames *frames);
void python_history_free(struct python_history *history);
