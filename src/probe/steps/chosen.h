#pragma once

/* The Python function that --step-at names. For the probe's thread. */

#include "probe/python/watch.h"

/* False if the orders name none. The texts hold until the next call. */
bool chosen_parse(const char *step_at, struct watched_function *function_ret);
/* Says that it is missing, and after a moment also what may have been meant. */
void chosen_explain(enum watch_finding finding, char *reason);
