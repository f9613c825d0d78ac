#pragma once

/* Finds the kernel's thread behind a Python thread state. */

#include "observe/python/thread_states.h"
#include "proc/threads.h"

/* The thread's id as gputap sees it, or 0 if the process has no such thread. */
pid_t python_native_id(thread_map *map, const struct process *process, const struct python_layout *layout,
                       const struct python_thread_state *state);
