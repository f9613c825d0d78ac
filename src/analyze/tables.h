#pragma once

/* The analyses as tables for SQL. Each list ends with NULL. */

#include "store/computed.h"

extern const struct computed_table *const chain_tables[], *const step_tables[], *const kernel_tables[],
                                                                                    *const cluster_tables[];
extern const struct computed_table *const memory_tables[];
