#pragma once

#include "store/zoom/zoom.h"

#include <sys/queue.h>

/* A page in memory: a block's events, or the slices of any other. */
struct held_page {
    TAILQ_ENTRY(held_page) link;
    struct zoom_process *process;
    struct held_page **slot;
    event_list events;
    size_t open, own;
    slice_list slices;
};

struct indexed_source {
    bool is_loaded, is_verified;
    struct tally tracks;
    page_list blocks, pages;
    /* By block, and then by page. */
    struct held_page **held;
    /* If they were derived. */
    char *slices;
    size_t slices_size;
    bool is_derived;
};

struct zoom_process {
    TAILQ_ENTRY(zoom_process) link;
    struct zoom *zoom;
    struct profile *profile;
    size_t index;
    size_t bytes; /* but for its pages */
    bool is_stored, has_texts, has_names;
    struct zoom_texts texts;
    struct name_traits traits;
    struct row_list names, steps;
    struct indexed_source sources[ZOOM_SOURCES];
};

/* Both queues begin with what was used longest ago. */
struct zoom {
    struct profile *profile;
    struct zoom_process **processes;
    TAILQ_HEAD(, zoom_process) open;
    TAILQ_HEAD(, held_page) pages;
    size_t page_bytes;
};

/* index.c */
int index_load_stored(struct zoom_process *process, struct error *err);
/* NULL on failure. */
struct indexed_source *index_source(struct zoom_process *process, enum zoom_source source, struct error *err);
int index_verify(struct zoom_process *process, enum zoom_source id, struct error *err);
int index_damaged(const struct zoom_process *process, struct error *err);

typedef LIST(const struct zoom_page_row *) page_choice;

/* pages.c. A page holds until the next is read; NULL on failure. */
const struct held_page *pages_read(struct zoom_process *process, const struct zoom_page_row *row,
                                   struct error *err);
/* Reads blocks and levels on several cores. It is for pages_read to tell of a failure. */
void pages_read_ahead(struct zoom_process *process, const page_choice *rows);
/* The block's open events. They hold as a page does. */
int pages_read_open(struct zoom_process *process, const struct zoom_page_row *block,
                    const struct zoom_slice_row **slices_ret, struct error *err);
void pages_drop(struct held_page *page);
