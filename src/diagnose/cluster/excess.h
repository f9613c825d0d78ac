#pragma once

/* What one process spends more time on than another that should do the same. */

#include "analyze/analysis.h"

/* Its texts lie in the first analysis. Zero is none. */
struct excess {
    const char *name;
    struct code_line code;
    int64_t own_ns, peer_ns; /* the peer's is scaled to a recording as long as the own */
    int64_t own_count, peer_count;
};

static inline int64_t excess_ns(const struct excess *excess) {
    return excess->own_ns - excess->peer_ns;
}

/* By sampled line, or else by traced function of the user's own. */
struct excess excess_in_python(const struct analysis *own, const struct analysis *peer);
struct excess excess_in_ranges(const struct analysis *own, const struct analysis *peer, enum range_kind kind);

struct kernel_excess {
    struct excess top;
    int64_t slower_ns; /* of launches that both make, with the same grid */
    int64_t more_ns;   /* the rest: further launches, and larger ones */
};

struct kernel_excess excess_in_kernels(const struct analysis *own, const struct analysis *peer);
struct excess excess_in_copies(const struct analysis *own, const struct analysis *peer);
