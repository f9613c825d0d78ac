#pragma once

/* Finds how to cut a process's GPU work into iterations, from a stretch of it. */

#include "store/summary/steps/sequence.h"

#define NO_ORDINAL UINT32_MAX

/* After each witness, the next step begins with the `opener_count`th event of the token `opener`. */
struct period {
    bool one_stream; /* whether only the events of `stream` count */
    uint32_t stream;
    enum context context;
    uint64_t witness;
    uint32_t opener, opener_count;
    size_t length;
    uint32_t first_ordinal; /* where a step begins before the first witness has passed; or NO_ORDINAL */
};

/* `ends_trace` says that no work follows the sequence. */
bool period_find(const struct sequence *sequence, bool ends_trace, struct period *period_ret);
