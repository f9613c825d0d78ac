#pragma once

/* Opens what the user names: a profile, or anything that can be imported. */

#include "import/import.h"

/* Shows progress on a terminal. It takes `output` and `needs_parquet` from the options. What it puts in a
 * temporary folder is removed when gputap ends, however it ends. */
struct profile *cli_open_inputs(char *const *paths, size_t count, struct import_options options,
                                struct error *err);
/* That temporary folder, which is made at the first call. */
const char *cli_scratch(struct error *err);
void cli_print_warnings(const struct profile *profile);
