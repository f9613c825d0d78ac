#pragma once

/* What to watch, what counts as trouble, and what to record then. */

#include "proc/threads.h"
#include "record/sources.h"

enum trigger { TRIGGER_STALL, TRIGGER_SLOWDOWN, TRIGGER_GROWTH, TRIGGER_COUNT };

/* With the reason after them, they are a warning of each profile. */
#define RECENT_NOTE "this is the last minute before a capture that gputap watch took because "
#define TRIGGER_NOTE "gputap watch took this capture because "
#define MAX_REASON_BYTES 255
#define MAX_WATCHED 128 /* processes */
#define RECENT_NS (60 * SECOND_NS)
#define LONGEST_TRIGGERED_NS (60 * SECOND_NS)

extern const char *const trigger_names[TRIGGER_COUNT];

/* TRIGGER_COUNT for any other text, or NULL. */
enum trigger trigger_named(const char *name);

struct watch_policy {
    /* One of these. */
    pid_list pids;
    const char *pod, *container;
    bool all_gpu;

    bool triggers[TRIGGER_COUNT];
    double slower;     /* a factor */
    int64_t steady_ns; /* how long a slowdown must last; it also paces the search for growth */
    int64_t growth_bytes, stall_ns, cool_down_ns;

    int64_t duration_ns; /* 0 leaves it to the job's steps */
    struct source_choice sources;
    const char *step_at, *cupti_path; /* or NULL */
};
