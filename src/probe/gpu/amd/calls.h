#pragma once

/* HIP's calls, through roctracer's callbacks. For the probe's thread. */

#include <stdbool.h>

/* Returns roctracer's status. */
int hip_calls_enable(void);
void hip_calls_disable(void);
/* From now on calls leave their orders, and are sent if they are wanted. */
void hip_calls_start_watching(void);
void hip_calls_stop_watching(void);
/* Whether the job has made one. */
bool hip_calls_were_seen(void);
