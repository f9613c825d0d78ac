#pragma once

/* ROCTX, which is to AMD's libraries what NVTX is to NVIDIA's. For the probe's thread. */

#include <stdbool.h>

enum roctx_state { ROCTX_ABSENT, ROCTX_FREE, ROCTX_HOOKED, ROCTX_TAKEN, ROCTX_UNKNOWN_BUILD };

enum roctx_state roctx_look(void);
void roctx_hook(void);
void roctx_unhook(void);
/* Whether the job has rocprofiler-sdk's ROCTX, which reports only to a tool of that SDK. */
bool roctx_of_sdk_is_loaded(void);
