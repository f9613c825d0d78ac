#include "analyze/tables.h"

const struct computed_table *const chain_tables[] = {NULL};
