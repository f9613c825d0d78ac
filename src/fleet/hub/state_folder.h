#pragma once

/* Where a server keeps its catalogue. */

#include "fleet/fleet.h"

/* Fills in `data` and `state` where they are NULL. Gives what the caller frees after their last use, or NULL.
 */
char *state_folder_choose(struct fleet_options *options, struct error *err);
/* With the folders on the way, for its owner alone. */
int state_folder_make(const char *path, struct error *err);
/* A descriptor that keeps other servers out until it is closed. It refuses a folder that no server has used,
 * if that holds what a server would remove. */
int state_folder_lock(const char *path, struct error *err);
