#pragma once

/* Turns Python samples into a flame chart: a frame lasts for as long as samples in a row have it. */

#include "export/timeline.h"

/* Perfetto refuses slices much deeper than this. Frames further in are left out. */
#define MAX_SLICE_DEPTH 240
#define SAMPLE_CATEGORY "python_sample"

struct sample_runs {
    /* A frame ends after those within it. */
    void (*begin)(void *context, uint32_t tid, const struct code_line *frame, int64_t start_ns);
    void (*end)(void *context, uint32_t tid, const struct code_line *frame, int64_t start_ns, int64_t end_ns);
    void *context;
    struct tally threads;
    LIST(const struct stack_node *) path;
};

void sample_runs_add(struct sample_runs *runs, const struct timeline *timeline, const struct event *sample);
/* Ends every frame, and frees the runs. */
void sample_runs_finish(struct sample_runs *runs);
