#pragma once

#include "store/profile.h"

/* Values for `--step-at` that fit what a process did again and again, the likeliest first and parted by
 * commas; or NULL. The caller frees. */
char *suggest_entry_points(struct profile *profile, size_t process);
