#pragma once

#include "store/computed.h"

/* It ends with NULL. */
extern const struct computed_table *const flops_tables[];
