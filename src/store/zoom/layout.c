#include "store/zoom/layout.h"

#include "base/cleanup.h"

#include <string.h>
#include <sys/param.h>

/* When each row of a track is free again. */
typedef LIST(int64_t) row_ends;

static uint32_t find_track(struct layout *layout, struct track_key key) {
    struct tally *tracks = layout->tracks;
    uint32_t id = intern_find(&tracks->keys, &key, sizeof key);
    if (id || !layout->adds_tracks || tracks->rows.count >= ZOOM_MAX_TRACKS)
        return id;
    struct track_key all_gpu = {.kind = TRACK_GPU};
    if (layout->source == ZOOM_GPU_EVENTS)
        TALLY_ROW(tracks, struct zoom_track_row, all_gpu)->key = all_gpu;
    TALLY_ROW(tracks, struct zoom_track_row, key)->key = key;
    return tracks->rows.count;
}

void layout_add(struct layout *layout, const void *row, int64_t number) {
    struct zoom_event event = {.row = number};
    struct track_key key;
    if (!source_readers[layout->source].describe(row, layout->traits, &key, &event))
        return;
    if (!layout->last_id || memcmp(&key, &layout->last_key, sizeof key) != 0) {
        layout->last_key = key;
        layout->last_id = find_track(layout, key);
    }
    event.track = layout->last_id - 1;
    if (!layout->last_id)
        layout->hidden++;
    else if (layout->events.count < layout->events.capacity)
        layout->events.items[layout->events.count++] = event;
    else
        *LIST_APPEND(&layout->events) = event;
}

/* Of two that start together, the outer is the longer, or else the one that PyTorch numbered first. */
static int compare_nesting(const void *left, const void *right) {
    const struct zoom_event *a = left, *b = right;
    return compare_numbers(b->end_ns, a->end_ns) ?: (a->link > b->link) - (a->link < b->link) ?: compare_numbers(a->row, b->row);
}

static void sort_ties(struct zoom_event *events, size_t count) {
    for (size_t first = 0, end; first < count; first = end) {
        bool sorted = true;
        for (end = first + 1; end < count && events[end].start_ns == events[first].start_ns; end++)
            sorted &= compare_nesting(&events[end - 1], &events[end]) < 0;
        if (!sorted)
            qsort(events + first, end - first, sizeof *events, compare_nesting);
    }
}

static void occupy(row_ends *rows, const struct zoom_event *event) {
    while (rows->count <= event->depth)
        *LIST_APPEND(rows) = INT64_MIN;
    rows->items[event->depth] = MAX(rows->items[event->depth], event->end_ns);
}

/* The first free row is the depth of ranges that nest, and keeps those that only overlap in few rows. */
static void take_row(struct layout *layout, row_ends *rows, struct zoom_event *event) {
    uint32_t depth = 0;
    while (depth < rows->count && rows->items[depth] > event->start_ns)
        depth++;
    event->depth = depth;
    if (depth < ZOOM_MAX_DEPTH)
        occupy(rows, event);
    else
        layout->hidden++;
}

static void add_gpu_pieces(struct layout *layout, int64_t reached_ns) {
    for (size_t i = layout->open; i < layout->open + layout->own; i++) {
        struct zoom_event piece = layout->events.items[i];
        if (piece.end_ns <= reached_ns && piece.start_ns < reached_ns)
            continue;
        piece.start_ns = MAX(piece.start_ns, reached_ns);
        piece.track = ALL_GPU_TRACK;
        piece.depth = 0;
        reached_ns = piece.end_ns;
        *LIST_APPEND(&layout->events) = piece;
    }
}

void layout_place(struct layout *layout) {
    layout->own = layout->events.count - layout->open;
    if (!layout->own || source_is_sampled(layout->source) || layout->source == ZOOM_COUNTERS)
        return;
    struct zoom_event *events = layout->events.items;
    sort_ties(events + layout->open, layout->own);
    AUTO_FREE row_ends *tracks = must_calloc(layout->tracks->rows.count, sizeof *tracks);
    for (size_t i = 0; i < layout->open; i++)
        occupy(&tracks[events[i].track], &events[i]);
    for (size_t i = layout->open; i < layout->events.count; i++)
        take_row(layout, &tracks[events[i].track], &events[i]);
    if (layout->source == ZOOM_GPU_EVENTS)
        add_gpu_pieces(layout, tracks[ALL_GPU_TRACK].count ? tracks[ALL_GPU_TRACK].items[0] : INT64_MIN);
    for (size_t i = 0; i < layout->tracks->rows.count; i++)
        free(tracks[i].items);
}

/* A counter's value holds until its next. */
static void keep_last_values(struct layout *layout) {
    AUTO_FREE size_t *last = must_calloc(layout->tracks->rows.count, sizeof *last);
    for (size_t i = 0; i < layout->events.count; i++)
        last[layout->events.items[i].track] = i;
    for (size_t i = 0; i < layout->events.count; i++)
        if (last[layout->events.items[i].track] == i)
            layout->events.items[layout->open++] = layout->events.items[i];
}

void layout_next_block(struct layout *layout) {
    int64_t now_ns = INT64_MIN;
    for (size_t i = layout->open; i < layout->open + layout->own; i++)
        now_ns = MAX(now_ns, layout->events.items[i].start_ns);
    layout->open = layout->own = 0;
    layout->hidden = 0;
    if (layout->source == ZOOM_COUNTERS)
        keep_last_values(layout);
    else
        LIST_EACH (event, &layout->events)
            if (event->end_ns > now_ns && event->depth < ZOOM_MAX_DEPTH && layout->open < ZOOM_MAX_OPEN)
                layout->events.items[layout->open++] = *event;
    layout->events.count = layout->open;
}
