#pragma once

/* Knows whether the job has made an optimizer. One that has not needs no forward phase, and is spared the
 * watch of its modules, which are called hundreds of times in a step. For callbacks. */

#include "probe/steps/entry_points.h"

/* Looks once in each capture, for those that were made before it. */
bool optimizers_exist(void);
call_reader optimizers_note_one;
/* Ends that watch until an optimizer shows. */
void optimizers_await(size_t watch_index);
