#pragma once

#include "store/summary/call_tree.h"

/* Sums the tree by kind and name. The rows are range_summary_row. */
struct row_list ranges_sum(const struct call_tree *tree, const struct names *names);
/* "Linear_3" in "nn.Module: Linear_3". */
const char *module_instance(const char *name);
/* The length of "Linear" in "Linear_3". */
size_t module_class_size(const char *instance);
