#pragma once

/* Merges slices to one level. Merging those of a finer level gives just what merging their events would. */

#include "store/zoom/events.h"

typedef LIST(struct zoom_slice_row) slice_list;
typedef LIST(slice_list) track_rows; /* by depth */

/* Zero but for `level` is ready for use. */
struct slice_merger {
    uint32_t level;
    LIST(track_rows) tracks;
};

/* Those of one row must come in order of time. */
void slice_merger_add(struct slice_merger *merger, const struct zoom_slice_row *slice);
void slice_merger_add_events(struct slice_merger *merger, enum zoom_source source,
                             const struct zoom_event *events, size_t count);
/* Appends all its slices, by track, depth and time, and frees it. */
void slice_merger_finish(struct slice_merger *merger, slice_list *slices);
void slice_merger_free(struct slice_merger *merger);

/* The class with most time. Of calls and ranges it is that of the longest. */
enum work_class slice_class(const struct zoom_slice_row *slice);

static inline struct zoom_slice_row slice_of_event(enum zoom_source source, const struct zoom_event *event) {
    int64_t duration_ns = event->end_ns - event->start_ns;
    double value = source == ZOOM_COUNTERS ? event->value : 0;
    return (struct zoom_slice_row){
        .start_ns = event->start_ns,
        .duration_ns = duration_ns,
        .count = 1,
        .busy_ns = duration_ns,
        .comm_ns = event->class == WORK_COMM ? duration_ns : 0,
        .memory_ns = event->class == WORK_MEMCPY || event->class == WORK_MEMSET ? duration_ns : 0,
        .longest_ns = duration_ns,
        .event = event->row,
        .min = value,
        .max = value,
        .last = value,
        .track = event->track,
        .depth = event->depth,
        .name = event->name,
        .class = event->class,
    };
}

/* Of a slice that is one event. Its link is lost. */
static inline struct zoom_event event_of_slice(const struct zoom_slice_row *slice) {
    return (struct zoom_event){
        .start_ns = slice->start_ns,
        .end_ns = slice->start_ns + slice->duration_ns,
        .row = slice->event,
        .value = slice->last,
        .track = slice->track,
        .name = slice->name,
        .depth = slice->depth,
        .class = slice->class,
    };
}
