#pragma once

/* The gate of `gputap server`, and its limits. */

#include "fleet/fleet.h"
#include "serve/crowd.h"

struct gate door_gate(struct fleet *fleet);
/* Raises this process's limit on open files as far as it may, and shares them out. */
struct crowd_limits door_limits(void);
int door_open(struct fleet *fleet, struct error *err);
void door_measure(struct fleet *fleet);
