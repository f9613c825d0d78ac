#pragma once

/* What one thread did lately, for explaining a gap once its end is seen. */

#include "base/memory.h"
#include "store/summary_rows.h"

struct history_entry {
    int64_t start_ns; /* it lasts until the next one's */
    struct host_activity activity;
};

/* Zero is the empty one. */
struct history {
    LIST(struct history_entry) entries;
    size_t trim_at;
};

/* Times must not fall. Nothing before `horizon_ns` will be asked for. */
void history_add(struct history *history, int64_t time_ns, const struct host_activity *activity,
                 int64_t horizon_ns);
/* Reads a history forward in time. */
struct history_reader {
    const struct history *history;
    size_t past;
};

struct history_reader history_read_from(const struct history *history, int64_t time_ns);
/* The activity at a time, which is empty if it is not known. It lowers *until_ns to the activity's end. */
struct host_activity history_at(struct history_reader *reader, int64_t time_ns, int64_t *until_ns);

static inline bool activity_is_empty(const struct host_activity *activity) {
    return !(activity->annotation | activity->operator_name | activity->call | activity->frame);
}
