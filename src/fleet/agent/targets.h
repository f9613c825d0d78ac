#pragma once

#include "fleet/order.h"

/* The processes that an order means. Whatever it names, they are among those that `gputap ps` lists. A pod
 * that has none only adds a warning, unless no other target has any: a selector also finds a job's launcher.
 */
int targets_resolve(const struct order_targets *targets, pid_list *pids, json_t *warnings, struct error *err);
