#pragma once

/* Kernels, copies and fills, which roctracer hands over on a thread of its own. For the probe's thread. */

#include <stdbool.h>

/* Returns roctracer's status. */
int hip_activity_enable(void);
void hip_activity_disable(void);
void hip_activity_start_sending(void);
void hip_activity_flush(void);
/* From now on, work is sent only if it was ordered or began before. */
void hip_activity_cut_off(void);
/* Whether such work has ceased to be reported. */
bool hip_activity_has_settled(void);
