#pragma once

/* Keeps the probe out of the way of the job's fork and exit. For the probe's thread. */

#include <stdbool.h>

/* From now on exit() waits, briefly, for lifecycle_release, so that the job does not tear down a library
 * that the probe is using. Exit handlers run newest first: call it again after starting such a library. */
void lifecycle_guard_exit(void);
bool lifecycle_job_is_exiting(void);
void lifecycle_release(void);
