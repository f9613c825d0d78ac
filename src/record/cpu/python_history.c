#include "record/cpu/python_history.h"

#include "base/clock.h"

#include <stdlib.h>

/* From a sample to the nearest reading on either side. */
#define MAX_DISTANCE_NS (10 * MILLISECOND_NS)

void python_history_add(struct python_history *history, int64_t time_ns, const struct python_frames *frames) {
    struct python_reading *reading = &history->items[history->count++ % READING_COUNT];
    reading->time_ns = time_ns;
    reading->frames.count = 0;
    for (size_t i = 0; i < frames->count && !frames->is_cut; i++)
        *LIST_APPEND(&reading->frames) = frames->items[i];
}

static bool surround(const struct python_history *history, int64_t sample_ns) {
    bool before = false, after = false;
    for (const struct python_reading *reading = history->items; reading < history->items + READING_COUNT;
         reading++)
        if (llabs(reading->time_ns - sample_ns) < MAX_DISTANCE_NS)
            *(reading->time_ns < sample_ns ? &before : &after) = true;
    return before && after && history->count >= READING_COUNT;
}

struct python_side python_history_agree(struct python_history *history, int64_t sample_ns) {
    if (!surround(history, sample_ns))
        return (struct python_side){.certainty = PYTHON_MERGE_MISSING};
    const struct python_reading *first = history->items;
    history->shared.count = 0;
    LIST_EACH (frame, &first->frames)
        *LIST_APPEND(&history->shared) = *frame;
    struct python_frame *shared = history->shared.items;
    size_t total = history->shared.count, kept = total;
    bool lacks_inner = false;
    for (const struct python_reading *other = first + 1; other < first + READING_COUNT; other++) {
        size_t same = 0;
        while (same < kept && same < other->frames.count) {
            struct python_frame *frame = &shared[total - 1 - same];
            const struct python_frame *theirs = &other->frames.items[other->frames.count - 1 - same];
            if (frame->function_id != theirs->function_id)
                break;
            same++;
            /* On another line it makes other calls. */
            if (frame->line != theirs->line) {
                frame->line = 0;
                break;
            }
        }
        kept = same;
        lacks_inner |= kept < total || kept < other->frames.count;
    }
    return (struct python_side){
        PYTHON_MERGE_LIKELY, {kept ? shared + total - kept : NULL, kept, false}, lacks_inner};
}

void python_history_free(struct python_history *history) {
    for (size_t i = 0; i < READING_COUNT; i++)
        free(history->items[i].frames.items);
    free(history->shared.items);
}
