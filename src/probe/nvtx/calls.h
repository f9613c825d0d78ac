#pragma once

/* NVTX's functions, as the job's threads call them. */

#define NVTX_THUNK_TABLES 256
#define NVTX_FUNCTION_COUNT 25
#define NVTX_THUNK_SIZE 10

#ifndef __ASSEMBLER__

#include "wire/nvtx.h"

/* While off, a call does and returns what it would with no tool. */
void calls_switch(bool on);
/* What to put in a slot, which NVTX names by its module and its id there. */
void *calls_entry(unsigned table, int module, unsigned id);
/* Whether a call through the table got a handle or an id of ours. Ask once calls are off; it resets. */
bool calls_take_gave_handle(unsigned table);
/* For a call of ROCTX, on the job's thread. Only a start or an end has a `range_id`. */
void calls_send_roctx(enum nvtx_action action, const char *message, uint64_t range_id);

#endif
