#include "report/json_parts.h"
#pragma GCC diagnostic ignored "-Wunused-parameter"
void add_kernel_traits(json_t *json, const struct analysis *analysis, const struct kernel *kernel) {}
void add_family_keys(json_t *process, const struct analysis *analysis) {}
