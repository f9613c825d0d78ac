#include "analyze/tables.h"

const struct computed_table *const step_tables[] = {NULL};
