#pragma once

#include "store/summary/kernels.h"

/* Sets each kernel's median_ns and p99_ns: the durations of rank ceil(count / 2) and ceil(count * 0.99). They
 * are exact, and memory does not grow with the number of events. */
int quantiles_find(struct profile *profile, size_t process, struct kernels *kernels, struct error *err);
