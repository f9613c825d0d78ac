#pragma once

/* Finds NVTX's table in a library. Its symbol is hidden, so it is known by its shape. For use within
 * libraries_each, which keeps the library loaded. */

#include "probe/nvtx/abi.h"

#include <link.h>
#include <stdbool.h>

/* Zero it to begin. */
struct scan {
    size_t position;
    bool is_done;
    struct nv_tx_globals *found; /* the loader may not have relocated it yet */
};

/* Goes on with the scan for a fraction of a millisecond. */
void scan_continue(const struct dl_phdr_info *library, struct scan *scan);
/* Whether it is a whole table that is ready for use. */
bool scan_is_table(const struct nv_tx_globals *globals);
/* The libnvToolsExt of CUDA 12.8 and earlier has no such table, but a list with the index of each module.
 * NULL if the library has none, or is not relocated yet. */
void ***const *scan_older_library(const struct dl_phdr_info *library);
