#pragma once

/* Collectives, matched across all of a profile's ranks. */

#include "store/profile.h"

struct cluster;

/* NULL on failure. It holds while the profile is open. */
struct cluster *cluster_build(struct profile *profile, struct error *err);
/* Takes NULL too. */
void cluster_free(struct cluster *cluster);
