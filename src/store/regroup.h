#pragma once

#include "store/sorter.h"

/* If a table's rows came so far out of order that the sorter would read them many times over, rewrites them
 * in groups by time, and builds the index anew. Rows of one time keep their order. */
int regroup_if_scattered(struct sorter_index *index, struct error *err);
