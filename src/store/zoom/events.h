#pragma once

/* What the rows of every event table have in common on a timeline. */

#include "store/names.h"
#include "store/zoom/rows.h"

/* Times are cut to this and its negative, so that their differences cannot overflow. */
#define ZOOM_MAX_NS ((INT64_C(1) << 62) - 1)
#define ZOOM_MAX_LEVEL 62
#define ZOOM_MAX_DEPTH 512
#define ZOOM_MAX_TRACKS 65536 /* of one source */
#define ZOOM_MAX_OPEN 65536   /* events of one source that outlast a block */
/* The track of all GPU work is the first of its source. */
#define ALL_GPU_TRACK 0

struct zoom_event {
    int64_t start_ns, end_ns;
    int64_t row;
    union {
        uint64_t link; /* the correlation id, or an operator's external id */
        double value;  /* of a counter */
    };
    uint32_t track;
    uint32_t name;  /* of a sample its stack; of a wait its kind; of a step nothing */
    uint32_t depth; /* ZOOM_MAX_DEPTH if it is too deep to be drawn */
    uint32_t class; /* enum work_class */
};

typedef LIST(struct zoom_event) event_list;

/* What names say of their events, by id. */
struct name_traits {
    uint8_t *flags;
    size_t count;
};

struct name_traits name_traits_find(const struct names *names);

struct source_reader {
    enum table_id table;
    struct table columns; /* those that `describe` reads */
    /* Sets the track, and all of the event but its row, track and depth. False if it has no place. */
    bool (*describe)(const void *row, const struct name_traits *traits, struct track_key *track_ret,
                     struct zoom_event *event);
};

extern const struct source_reader source_readers[ZOOM_SOURCES];

enum zoom_source track_source(enum track_kind kind);

static inline bool source_is_sampled(enum zoom_source source) {
    return source == ZOOM_PYTHON_SAMPLES || source == ZOOM_CPU_SAMPLES;
}

static inline int64_t zoom_clamp_ns(__int128 time_ns) {
    return time_ns > ZOOM_MAX_NS ? ZOOM_MAX_NS : time_ns < -ZOOM_MAX_NS ? -ZOOM_MAX_NS : (int64_t)time_ns;
}

/* An instant counts where it is. */
static inline bool zoom_touches(int64_t start_ns, int64_t end_ns, int64_t from_ns, int64_t to_ns) {
    return start_ns < to_ns && (end_ns > from_ns || start_ns >= from_ns);
}
