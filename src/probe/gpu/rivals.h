#pragma once

/* A tracer serves one client. If the job starts a profiler of its own during a capture, that one wins: its
 * first call into the tracer waits while gputap leaves. */

#include <stdbool.h>

/* A call that claims the tracer begins with one of `claims`, which all have the prefix, and end in NULL. */
void rivals_watch(const char *prefix, const char *const *claims);
bool rivals_are_waiting(void);
void rivals_release(void);
