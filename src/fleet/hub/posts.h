#pragma once

/* The queue behind fleet_post. */

#include "fleet/fleet.h"

int posts_open(struct fleet *fleet, struct error *err);
/* Makes the calls that are due. The loop does that by itself while it runs. */
void posts_deliver(struct fleet *fleet);
void posts_close(struct fleet *fleet);
