#pragma once

/* The source `kernels`: CUPTI's activity records of kernels, copies and memsets. */

#include <stdbool.h>

/* Reserves the buffers that CUPTI will fill. */
bool activity_prepare(char *why);
/* Returns CUPTI's result. */
int activity_start(void);
void activity_disable(void);
/* Sends the records of the buffers that CUPTI has given back, or throws them away. */
void activity_collect(bool send);
/* Whether CUPTI holds no buffer, and so no record of unfinished work. */
bool activity_all_returned(void);
/* Once CUPTI is finalized or disabled, and holds no buffer. */
void activity_release(void);
