#pragma once

/* The last minute of one process's rows, as a tap hands them over. */

#include "store/spool.h"

struct recent_row {
    union {
        int64_t time_ns;
        struct python_sample_row sample;
        struct span_row span;
        struct counter_row counter;
    };
    enum table_id table;
    char *args; /* of a span, or NULL */
};

/* Zero is empty. */
struct recent {
    LIST(char *) names;
    LIST(struct python_stack_row) frames;
    LIST(struct thread_row) threads;
    size_t kept_bytes; /* of those three, which only grow */

    LIST(struct name_row) args; /* until their spans come */
    bool has_used_args;
    LIST(struct recent_row) rows;
    size_t first_row;
    int64_t whole_since_ns; /* rows from before may be gone */
};

/* Returns its copy of a row that has a time, which holds until the next call; else NULL. */
const struct recent_row *recent_add(struct recent *recent, enum table_id table, const void *row);
const char *recent_name(const struct recent *recent, uint32_t id);
/* Writes the rows of the process's time, and counts them in its sources. */
void recent_copy(const struct recent *recent, struct spool_stream *stream, struct process_info *process);
void recent_free(struct recent *recent);
