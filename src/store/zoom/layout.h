#pragma once

/* Puts the events of one block on their tracks and rows. The same rows and open events give the same places,
 * so a block that is read again needs no other block. */

#include "store/zoom/events.h"

struct layout {
    enum zoom_source source;
    const struct name_traits *traits;
    struct tally *tracks; /* zoom_track_row by track_key */
    bool adds_tracks;

    /* The first `open` are of earlier blocks. The block's own follow by start, the longer first, and then its
     * pieces of ALL_GPU_TRACK. */
    event_list events;
    size_t open, own;
    int64_t hidden;

    struct track_key last_key;
    uint32_t last_id; /* its track, plus 1 */
};

void layout_add(struct layout *layout, const void *row, int64_t number);
/* Orders the events that were added, and gives them their depths. */
void layout_place(struct layout *layout);
/* Keeps only the events that the next block must know of. */
void layout_next_block(struct layout *layout);
