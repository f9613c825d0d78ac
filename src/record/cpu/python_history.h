#pragma once

/* Without eBPF, a running thread's Python stack can only be read before and after a sample. The outer frames
 * that all of the last few readings share were most likely there in between too. */

#include "record/cpu/merge.h"

#define READING_COUNT 6

struct python_reading {
    int64_t time_ns;
    LIST(struct python_frame) frames; /* innermost first */
};

/* Zero is none. */
struct python_history {
    struct python_reading items[READING_COUNT]; /* a ring */
    size_t count;
    LIST(struct python_frame) shared;
};

void python_history_add(struct python_history *history, int64_t time_ns, const struct python_frames *frames);
/* Its frames hold until the next call. */
struct python_side python_history_agree(struct python_history *history, int64_t sample_ns);
void python_history_free(struct python_history *history);
