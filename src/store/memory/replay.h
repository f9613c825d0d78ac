#pragma once

/* Turns one heap's events, in order, into lifetimes. */

#include "store/memory/history.h"

struct replay {
    struct memory_heap heap;
    struct tally latest;   /* the live block at an address, or the last one of a size: its index plus 1 */
    LIST(uint32_t) below;  /* by block: the one before it of the same size, likewise */
    void *ranges;          /* a tree of the segments that exist */
    void *listings;        /* and one of the ranges that were listed */
    uint32_t listed_at;    /* the moment of MEMORY_HAS_NO_MORE */
    uint32_t total_moment; /* of the first event that gave totals, or 0 */
    int64_t total_bytes;   /* allocated then */
};

void replay_add(struct replay *replay, const struct memory_event_row *row);
/* Completes `heap`, and frees the rest. */
void replay_finish(struct replay *replay);
