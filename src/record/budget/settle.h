#pragma once

/* Closes the account of a burst: what it cost each process, and which of it each keeps. */

#include "record/budget/plan.h"
#include "record/roster.h"

/* For the burst of that order, once the steps after it have come. It tells the plan. */
void burst_settle(const struct roster *roster, uint32_t order, struct plan *plan);
