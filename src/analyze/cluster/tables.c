#include "analyze/tables.h"

const struct computed_table *const cluster_tables[] = {NULL};
