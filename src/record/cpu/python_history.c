#include "record/cpu/python_history.h"

#include <stdlib.h>

static void copy_frames(python_reading *reading, const struct python_frames *frames) {
    reading->count = 0;
    for (size_t i = 0; i < frames->count && !frames->is_cut; i++)
        *LIST_APPEND(reading) = frames->items[i];
}

/* How many of the outer `limit` frames the other has too. A last one that is on another line loses its line.
 */
static size_t count_shared(python_reading *shared, size_t limit, const python_reading *other) {
    size_t same = 0;
    while (same < limit && same < other->count) {
        struct python_frame *frame = &shared->items[shared->count - 1 - same];
        const struct python_frame *theirs = &other->items[other->count - 1 - same];
        if (frame->function_id != theirs->function_id)
            break;
        same++;
        if (frame->line != theirs->line) {
            frame->line = 0;
            break;
        }
    }
    return same;
}

struct python_side python_history_add(struct python_history *history, const struct python_frames *frames) {
    copy_frames(&history->readings[history->count++ % PYTHON_HISTORY_LENGTH], frames);
    copy_frames(&history->shared, frames);
    size_t total = history->shared.count, kept = total;
    bool lacks_inner = false;
    for (const python_reading *other = history->readings; other < history->readings + PYTHON_HISTORY_LENGTH;
         other++) {
        kept = count_shared(&history->shared, kept, other);
        lacks_inner |= kept < total || kept < other->count;
    }
    if (!kept)
        return (struct python_side){.certainty = PYTHON_MERGE_MISSING};
    return (struct python_side){
        PYTHON_MERGE_LIKELY, {history->shared.items + total - kept, kept, false}, lacks_inner};
}

void python_history_free(struct python_history *history) {
    for (size_t i = 0; i < PYTHON_HISTORY_LENGTH; i++)
        free(history->readings[i].items);
    free(history->shared.items);
}
