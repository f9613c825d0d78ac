#pragma once

/* What the job does with CUDA graphs, as far as the gate has seen. */

#include "probe/hook.h"

/* The gate's handler for a driver function that concerns graphs, or NULL for any other. */
hook_handler *graphs_handler_for(const char *name);
/* Whether the job has launched or captured a graph during any capture. */
bool graphs_are_used(void);
/* Exact while the gate is closed and clear, but for a capture that began before the gate was there. */
bool graphs_capture_is_open(void);
/* When the gate is installed: ends of captures went unseen without it. */
void graphs_forget_captures(void);
