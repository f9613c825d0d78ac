#pragma once

/* CUPTI serves one client. If the job starts a profiler of its own during a capture, that one wins: its
 * first call into CUPTI waits while gputap leaves. */

#include <stdbool.h>

void rivals_watch(void);
bool rivals_are_waiting(void);
void rivals_release(void);
