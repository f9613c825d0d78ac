#include "store/zoom/merger.h"

#include <stdlib.h>
#include <sys/param.h>

static inline void add(struct slice_merger *merger, const struct zoom_slice_row *slice) {
    while (merger->tracks.count <= slice->track)
        (void)LIST_APPEND(&merger->tracks);
    track_rows *rows = &merger->tracks.items[slice->track];
    while (rows->count <= slice->depth)
        (void)LIST_APPEND(rows);
    slice_list *row = &rows->items[slice->depth];
    struct zoom_slice_row *last = row->count ? &row->items[row->count - 1] : NULL;
    uint32_t level = merger->level;
    if (!last || last->start_ns >> level != slice->start_ns >> level ||
        (last->longest_ns | slice->longest_ns) >> level) {
        *LIST_APPEND(row) = *slice;
        return;
    }
    last->duration_ns = MAX(last->duration_ns, slice->start_ns + slice->duration_ns - last->start_ns);
    last->count += slice->count;
    last->busy_ns += slice->busy_ns;
    last->comm_ns += slice->comm_ns;
    last->memory_ns += slice->memory_ns;
    last->min = MIN(last->min, slice->min);
    last->max = MAX(last->max, slice->max);
    last->last = slice->last;
    if (slice->longest_ns > last->longest_ns) {
        last->longest_ns = slice->longest_ns;
        last->event = slice->event;
        last->name = slice->name;
        last->class = slice->class;
    }
}

void slice_merger_add(struct slice_merger *merger, const struct zoom_slice_row *slice) {
    add(merger, slice);
}

void slice_merger_add_events(struct slice_merger *merger, enum zoom_source source,
                             const struct zoom_event *events, size_t count) {
    for (size_t i = 0; i < count; i++) {
        struct zoom_slice_row slice = slice_of_event(source, &events[i]);
        if (slice.depth < ZOOM_MAX_DEPTH)
            add(merger, &slice);
    }
}

void slice_merger_finish(struct slice_merger *merger, slice_list *slices) {
    LIST_EACH (rows, &merger->tracks)
        LIST_EACH (row, rows)
            LIST_EACH (slice, row)
                *LIST_APPEND(slices) = *slice;
    slice_merger_free(merger);
}

void slice_merger_free(struct slice_merger *merger) {
    LIST_EACH (rows, &merger->tracks) {
        LIST_EACH (row, rows)
            free(row->items);
        free(rows->items);
    }
    free(merger->tracks.items);
    *merger = (struct slice_merger){.level = merger->level};
}

enum work_class slice_class(const struct zoom_slice_row *slice) {
    int64_t compute_ns = slice->busy_ns - slice->comm_ns - slice->memory_ns;
    if (slice->class > WORK_MEMSET || !slice->busy_ns)
        return slice->class;
    if (compute_ns >= MAX(slice->comm_ns, slice->memory_ns))
        return WORK_COMPUTE;
    if (slice->comm_ns >= slice->memory_ns)
        return WORK_COMM;
    return slice->class == WORK_MEMSET ? WORK_MEMSET : WORK_MEMCPY;
}
