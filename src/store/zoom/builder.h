#pragma once

/* Indexes one source of one process in one pass, in fixed memory. */

#include "store/zoom/events.h"

#include <stdio.h>

/* A source's rows of the zoom tables, but for its slices. `first_slice` counts from the source's first. */
struct source_index {
    struct row_list tracks, names, pages;
    int64_t slices;
};

struct builder;

/* It writes the zoom_slice_row to `slices`, where the caller looks for errors. */
struct builder *builder_start(enum zoom_source source, const struct name_traits *traits, FILE *slices);
/* Takes all the table's rows, in order. */
void builder_add(struct builder *builder, const void *row, uint32_t part);
/* Frees the builder. */
struct source_index builder_finish(struct builder *builder);
void source_index_free(struct source_index *index);
