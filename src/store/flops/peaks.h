#pragma once

#include "store/flops/rows.h"
#include "store/manifest.h"

/* The most FLOP/s that the card does on dense matrices of the key's type; 0 if that is not known. */
double peak_flops_per_second(const struct process_info *process, const struct flops_key *key);
