#pragma once

/* The calls under way on each thread. With the GIL, which is all that guards them. */

#include "wire/pycalls.h"

/* Starts afresh, from the frames that are running now. */
void calls_begin(void);
/* Whether a hook is to record now. */
bool calls_are_recorded(void);
void calls_send(const struct pycall *call, int64_t end_ns);
