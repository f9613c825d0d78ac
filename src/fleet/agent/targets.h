#pragma once

#include "fleet/order.h"

/* The processes that an order means. Whatever it names, they are among those that `gputap ps` lists. */
int targets_resolve(const struct order_targets *targets, pid_list *pids, struct error *err);
