#pragma once

/* Before 3.12: each thread's profile hook, put in front of the one that the job has set. With the GIL. */

#include "probe/python/api.h"

/* True if it was not in: the thread is new, or the job has set or cleared its own hook since. */
bool profile_hook_put_in(py_thread *thread);
void profile_hook_take_out(py_thread *thread);
