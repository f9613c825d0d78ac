#pragma once

/* From a request for a capture to an order for each node. */

#include "fleet/dispatch/history.h"

/* All calls must be on one thread, so that no other takes a node between the check and the claim. */
int answer_start(struct request *request, struct error *err);

struct plan plan_empty(void);
/* Fills in its nodes. */
int plan_read_targets(struct request *request, struct plan *plan, struct error *err);
/* It replies, to an agent with the id alone. It must run on the thread of answer_start. */
int plan_start(struct request *request, const struct plan *plan, struct error *err);
void plan_free(struct plan *plan);
