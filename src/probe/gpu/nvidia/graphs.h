#pragma once

/* What the job does with CUDA graphs, as far as the gate has seen. */

#include "probe/hook.h"

/* The gate's handler for a driver function that concerns graphs, or NULL for any other. */
hook_handler *graphs_handler_for(const char *name);
/* Whether the job has launched or captured a graph during any capture. */
bool graphs_are_used(void);
/* With the gate closed and clear. It misses a capture from before the gate that has launched nothing since.
 */
bool graphs_capture_is_open(void);
/* When the gate is installed: ends of captures went unseen without it. */
void graphs_forget_captures(void);
/* From now on, calls on graphs take turns while the gate is installed. */
void graphs_admit_one_at_a_time(void);
