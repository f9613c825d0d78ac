#pragma once

#include "store/spool.h"

/* Appends a profile's processes, hosts and warnings to a spool and its manifest. The profile is then good
 * only for closing. */
int copy_profile(struct profile *profile, struct spool *spool, struct manifest *manifest, struct error *err);
