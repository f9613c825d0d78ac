#pragma once

/* Finds how to cut a process's GPU work into iterations, from a stretch of it. */

#include "store/summary/steps/sequence.h"

#define NO_ORDINAL UINT32_MAX

/* After each witness, the next step begins with the `opener_count`th event of the token `opener`. With no
 * opener, one begins after every `length` events. */
struct period {
    bool one_stream; /* whether only the events of `stream` count */
    uint32_t stream;
    enum context context;
    uint64_t witness;
    uint32_t opener, opener_count;
    size_t patience; /* so many events after the witness, the step begins even without its opener */
    size_t length;
    int64_t wait_ns; /* how long the GPU usually waits for a step's first work */
    /* Where steps begin that no witness comes before; or NO_ORDINAL. A run of names may reach into the step
     * before, so the first two can lack one. */
    uint32_t first_ordinals[2];
};

/* `ends_trace` says that no work follows the sequence. */
bool period_find(const struct sequence *sequence, bool ends_trace, struct period *period_ret);
