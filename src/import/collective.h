#pragma once

/* Reads what a PyTorch trace says of a collective. */

#include "import/sink.h"

/* Whether an event of this name may describe one. Ask once for each name. */
bool collective_name_is_likely(const char *name);
/* The id from sink_collective, or 0. `args` is the JSON object that sink_args gets for the event, or NULL.
 * Call it for a kernel or a host's span whose name is likely. */
uint32_t collective_of_event(struct sink *sink, uint32_t name, const char *args, size_t args_size);
