#pragma once

/* The rows of the zoom tables: an index of the event tables, by which a timeline reads only what it shows.
 * Each event table is cut into blocks, and pages above them hold ever more blocks at ever coarser levels. */

#include "store/cursor.h"

enum track_kind {
    TRACK_STEPS,
    TRACK_GPU,
    TRACK_GPU_ANNOTATIONS,
    TRACK_STREAM,
    TRACK_GPU_SYNCS,
    TRACK_PHASES,
    TRACK_ANNOTATIONS,
    TRACK_PYTHON,
    TRACK_PYTHON_SAMPLES,
    TRACK_OPERATORS,
    TRACK_CALLS,
    TRACK_RANGES,
    TRACK_ASYNC,
    TRACK_NATIVE_SAMPLES,
    TRACK_SYSCALLS,
    TRACK_WAITS,
    TRACK_CONNECTIONS,
    TRACK_COUNTER,
    TRACK_KINDS,
};

/* Stored as numbers, so new ones go to the end. */
enum work_class {
    WORK_COMPUTE,
    WORK_COMM,
    WORK_MEMCPY,
    WORK_MEMSET,
    WORK_LAUNCH,
    WORK_TRANSFER,
    WORK_SYNC,
    WORK_ALLOCATION,
    WORK_CALL,
    WORK_OPERATOR,
    WORK_PYTHON,
    WORK_MODULE,
    WORK_ANNOTATION,
    WORK_STEP,
    WORK_NATIVE,
    WORK_SYSCALL,
    WORK_BLOCKED,
    WORK_PREEMPTED,
    WORK_OTHER,
    WORK_CLASSES,
};

/* The tables that have tracks. */
enum zoom_source {
    ZOOM_GPU_EVENTS,
    ZOOM_CALLS,
    ZOOM_SPANS,
    ZOOM_PYTHON_SAMPLES,
    ZOOM_CPU_SAMPLES,
    ZOOM_SYSCALLS,
    ZOOM_WAITS,
    ZOOM_CONNECTIONS,
    ZOOM_COUNTERS,
    ZOOM_STEPS, /* a summary, which is indexed when it is shown */
    ZOOM_SOURCES,
};

enum page_kind { PAGE_BLOCK, PAGE_LEVEL, PAGE_OPEN, PAGE_RARE };

extern const struct labels track_kind_labels, work_class_labels, zoom_source_labels, page_kind_labels;

struct track_key {
    uint32_t kind; /* enum track_kind */
    /* A thread; a device and a stream; or a counter's name, series and thread. */
    uint32_t numbers[3];
};

/* The tracks of one source are numbered from 0, in the order of their rows. */
struct zoom_track_row {
    int64_t start_ns, end_ns, events;
    double min, max; /* of a counter */
    struct track_key key;
    uint32_t rows;
};

#define ZOOM_TRACK_COLUMNS                                                                                \
    {"kind", COLUMN_LABEL, offsetof(ROW, key.kind), &track_kind_labels}, NAMED("key_1", key.numbers[0]),  \
        NAMED("key_2", key.numbers[1]), NAMED("key_3", key.numbers[2]), COLUMN(start_ns), COLUMN(end_ns), \
        COLUMN(events), COLUMN(rows), COLUMN(min), COLUMN(max)

/* Stands for all the names past the limit. */
#define ZOOM_OTHER_NAMES UINT32_MAX

/* One name on one track. */
struct zoom_name_row {
    int64_t count, first_start_ns, last_start_ns;
    uint32_t source, track, name;
};

#define ZOOM_NAME_COLUMNS                                                                       \
    LABELLED(source, zoom_source_labels), COLUMN(track), NAMED("name_id", name), COLUMN(count), \
        COLUMN(first_start_ns), COLUMN(last_start_ns)

/* A block of events, or a run of zoom_slices, which comes after the blocks and pages that it covers. A
 * block's slices are the earlier events that have not ended when it begins; they lie in an open page, and
 * count from its start. */
struct zoom_page_row {
    int64_t first_start_ns, last_start_ns, end_ns;
    int64_t first_slice, slices;
    uint32_t source, kind, level, first_block, blocks;
    /* Of a block. */
    struct row_place place;
    int64_t events, hidden_events;
    uint64_t low_link, high_link;
};

#define ZOOM_PAGE_COLUMNS                                                                                   \
    LABELLED(source, zoom_source_labels), LABELLED(kind, page_kind_labels), COLUMN(level),                  \
        COLUMN(first_block), COLUMN(blocks), COLUMN(first_start_ns), COLUMN(last_start_ns), COLUMN(end_ns), \
        COLUMN(first_slice), COLUMN(slices), NAMED("first_event", place.row), NAMED("part", place.part),    \
        NAMED("part_row", place.part_row), COLUMN(events), COLUMN(hidden_events), COLUMN(low_link),         \
        COLUMN(high_link)

/* One event, or at a level L those of one row that are shorter than 2^L ns and start in one such bucket. */
struct zoom_slice_row {
    int64_t start_ns, duration_ns, count;
    int64_t busy_ns, comm_ns, memory_ns;
    int64_t longest_ns, event; /* `event` is the row of the longest, whose `name` and `class` it has */
    double min, max, last;     /* of a counter */
    uint32_t track, depth, name, class;
};

#define ZOOM_SLICE_COLUMNS                                                                               \
    COLUMN(track), COLUMN(depth), COLUMN(start_ns), COLUMN(duration_ns), COLUMN(count), COLUMN(busy_ns), \
        COLUMN(comm_ns), COLUMN(memory_ns), COLUMN(longest_ns), COLUMN(event), NAMED("name_id", name),   \
        COLUMN(class), COLUMN(min), COLUMN(max), COLUMN(last)

/* Every part of zoom_slices but the last has so many rows. */
#define ZOOM_PART_SLICES 65536
