#pragma once

/* Lists the thread states of all interpreters in a process. Allocates nothing. */

#include "observe/python/layout.h"

#define PYTHON_MAX_THREADS 4096

struct python_thread_state {
    uint64_t address, pthread, serial;
    uint64_t gil; /* its address, or 0 */
    bool holds_gil;
    bool in_gc; /* it holds the GIL during a garbage collection */
    bool in_main_interpreter;
};

struct python_thread_states {
    struct python_thread_state items[PYTHON_MAX_THREADS]; /* newest interpreter first, then newest thread */
    size_t count;
};

/* False if a list changed under the walk or is too long; `states` then has those found until there. */
bool python_thread_states_read(const struct python_reader *reader, const struct python_layout *layout,
                               uint64_t runtime, struct python_thread_states *states);
/* False once the address serves another thread. A new thread's state bears its parent's id at first. */
bool python_thread_state_is_current(const struct python_reader *reader, const struct python_layout *layout,
                                    const struct python_thread_state *state);
