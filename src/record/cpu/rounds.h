#pragma once

#include "record/cpu/watch.h"

/* Looks at every thread once, and returns when to do so again. */
int64_t rounds_make(struct watch *watch);
/* Ends what is under way, and lets go of the threads. */
void rounds_finish(struct watch *watch);
