#pragma once

/* `gputap record --server`. */

#include "cli/record_options.h"

/* Gives the exit status. */
int record_remote(const struct record_request *request);
