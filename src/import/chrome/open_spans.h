#pragma once

/* Joins each event that begins a span with the one that ends it: the latest begun on the same thread, or for
 * SPAN_ASYNC the latest of the same category, name and id. */

#include "import/importer.h"

/* Zero is none. */
struct open_spans {
    void *tree;
    size_t bytes;
    int64_t unopened, unclosed;
    uint32_t first_name;
};

/* Each row starts and ends at its event's time. `args` is as for sink_args, or NULL. */
void open_spans_begin(struct open_spans *open, struct sink *sink, const struct span_row *row,
                      const char *args);
void open_spans_end(struct open_spans *open, struct sink *sink, const struct span_row *row, const char *args);
/* Ends the rest at this time, warns of them, and frees all. */
void open_spans_finish(struct open_spans *open, struct sink *sink, int64_t end_ns, struct import *import);
