#pragma once

/* The source `cuda`: callbacks on chosen calls. CUPTI's activity kinds for calls cost twice as much. */

#include "probe/gpu/nvidia/abi.h"

#include <stdbool.h>

/* Learns the ids of the calls from the job's CUPTI. */
void calls_prepare(void);
/* To the present session. The callbacks stay enabled until CUPTI is finalized. */
void calls_start_sending(void *subscriber);
void calls_stop_sending(void);

nv_callback calls_on_callback;
