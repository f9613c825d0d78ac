#include "analyze/tables.h"

const struct computed_table *const kernel_tables[] = {NULL};
