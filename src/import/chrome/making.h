#pragma once

/* A pattern in the making. */

#include "import/chrome/event.h"

struct making {
    struct trace *trace;
    struct event *event;
    struct pattern *pattern;
    uint32_t category, pid, tid; /* names */
    uint32_t device, stream;
};

static inline const char *making_text(const struct making *making, uint32_t name) {
    return sink_name_text(making->trace->sink, name);
}

/* The row's tid. It also makes the event count toward the process's pid. */
uint32_t making_thread(const struct making *making, bool is_proof);

/* Each adds the pattern's series: those of a counter event, or the totals of PyTorch's "[memory]". */
void counters_of_event(const struct making *making);
void counters_of_memory(const struct making *making);

/* Of a "[memory]" event's arguments. */
bool memory_is_hosts(struct json_text args);
/* Adds the pattern's memory event, unless it is the host's. */
void memory_of_event(const struct making *making, bool has_failed);
