#pragma once

/* What an operator's inputs say, for the thread that runs it. */

#include "probe/torch/values.h"

/* Writes the inputs as torch_input words. Returns their end, or NULL if they do not fit. */
uint64_t *inputs_describe(struct value_list inputs, uint64_t *words, const uint64_t *limit);
/* False if the range of this name is no part of a collective. */
bool collective_describe(const void *function, const char *name, struct torch_collective *collective_ret);
