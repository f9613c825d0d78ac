#pragma once

/* Reads a whole profile's events by track, time and level, through a cache of fixed size. It uses a process's
 * zoom tables, or derives them if it has none. Times are the process's own. Each thread needs its own. */

#include "store/cpu/tree.h"
#include "store/zoom/merger.h"

struct zoom;
struct zoom_process;

struct zoom *zoom_open(struct profile *profile);
/* Takes NULL too. */
void zoom_close(struct zoom *zoom);
/* NULL on failure. It and all that it gives hold until the next call. */
struct zoom_process *zoom_process(struct zoom *zoom, size_t index, struct error *err);

struct zoom_texts {
    struct names names;
    struct stack_tree python;
    struct native_tree native;
};

/* NULL on failure. */
const struct zoom_texts *zoom_texts(struct zoom_process *process, struct error *err);
/* The source's zoom_track_row, by track_key. NULL on failure. */
const struct tally *zoom_tracks(struct zoom_process *process, enum zoom_source source, struct error *err);
/* The zoom_name_row of all sources but counters and steps. NULL on failure. */
const struct row_list *zoom_names(struct zoom_process *process, struct error *err);
/* The events past a limit on tracks or depth, of the sources whose tracks were asked for. */
int64_t zoom_hidden_events(const struct zoom_process *process);

struct zoom_view {
    enum zoom_source source;
    const bool *wanted; /* by track */
    int64_t from_ns, to_ns;
};

/* Reads what zoom_merge will need for those views whose `wanted` is set, on several cores. */
void zoom_read_ahead(struct zoom_process *process, const struct zoom_view views[ZOOM_SOURCES],
                     uint32_t level);
/* Gives the merger all that touches the view, at its level, and a counter's value before it. It may give
 * more, and only what touches the view is sure to be whole. */
int zoom_merge(struct zoom_process *process, const struct zoom_view *view, struct slice_merger *merger,
               struct error *err);
/* The source's rare events, by start. They hold until the next call that reads events. NULL on failure. */
const slice_list *zoom_rare_events(struct zoom_process *process, enum zoom_source id, struct error *err);

/* Fills each of `columns` stretches of `column_ns` with the time in which any GPU of the process was busy.
 * The sum is exact; an eighth of a column or less may be counted for its neighbour. */
int zoom_gpu_busy(struct zoom *zoom, size_t index, int64_t from_ns, int64_t column_ns, size_t columns,
                  int64_t *busy_ns, struct error *err);

/* The events of one block: first those of earlier blocks that are open, then its own by start. */
struct zoom_block {
    const struct zoom_event *open, *own, *end;
};

typedef LIST(struct zoom_page_row) page_list;

/* Tells of the source's blocks, which are in order of time. NULL on failure. */
const page_list *zoom_blocks(struct zoom_process *process, enum zoom_source source, struct error *err);
/* It holds until the next call that reads events. */
int zoom_read_block(struct zoom_process *process, const struct zoom_page_row *row,
                    struct zoom_block *block_ret, struct error *err);
/* Copies the rows of these events from their table. It is quickest if their numbers rise. */
int zoom_read_rows(struct zoom_process *process, enum zoom_source id, const int64_t *numbers, size_t count,
                   void *rows_ret, struct error *err);

static inline bool block_holds(const struct zoom_page_row *block, int64_t number) {
    return number >= block->place.row &&
           (uint64_t)number - (uint64_t)block->place.row < (uint64_t)block->events;
}
