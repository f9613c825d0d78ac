#pragma once

/* The source `cuda`: callbacks on chosen calls. CUPTI's activity kinds for calls cost twice as much. */

#include "probe/gpu/nvidia/abi.h"

#include <stdbool.h>

/* Learns the ids of the calls from the job's CUPTI. */
void calls_prepare(void);
/* Begins or ends sending calls to the present session. */
void calls_record(void *subscriber, bool on);

nv_callback calls_on_callback;
