#pragma once

/* From a request for a capture to an order for each node. */

#include "serve/route.h"

/* All calls must be on one thread, so that no other takes a node between the check and the claim. */
int answer_start(struct request *request, struct error *err);
