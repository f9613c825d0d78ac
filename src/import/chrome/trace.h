#pragma once

/* The events of one process, on their way to its sink. */

#include "base/intern.h"
#include "import/chrome/launch_flows.h"
#include "import/chrome/open_spans.h"
#include "import/chrome/skim.h"
#include "import/importer.h"

enum action {
    ACTION_NONE,
    ACTION_LAUNCH_FLOW,
    ACTION_GPU_EVENT,
    ACTION_API_CALL,
    ACTION_SPAN,
    ACTION_BEGIN,
    ACTION_END,
    ACTION_FLOW,
    ACTION_COUNTER,
};

/* All that events with one hash have in common: their row, but for the variables. */
struct pattern {
    uint64_t hash[2];
    uint32_t generation; /* it is void once the trace's differs */
    enum action action;
    bool needs_dur, has_lost_time;
    bool resembles_gpu_event; /* but is none */
    uint32_t name;
    struct lane lane;
    uint32_t voter; /* for the process's pid: a place in `pids`, plus 1 */
    uint32_t first_counter, counter_count;
    uint32_t memory_event;          /* a place in `memory_events`, plus 1 */
    int64_t values[VARIABLE_COUNT]; /* 0 where the skim has the value */
    union {
        struct gpu_event_row gpu;
        struct api_call_row call;
        struct span_row span;
        struct flow_row flow;
    };
};

struct pid_votes {
    uint32_t pid;  /* a name */
    bool is_proof; /* the events can only be a host's */
    int64_t events;
};

struct trace {
    struct sink *sink;
    int64_t last_ns;

    LIST(struct pattern) patterns;
    uint32_t *slots; /* by hash: a place in `patterns`, plus 1 */
    int slot_bits;
    uint32_t generation;
    LIST(struct counter_row) counters;           /* the patterns' */
    LIST(struct memory_event_row) memory_events; /* likewise */

    struct intern_table pid_ids;
    LIST(struct pid_votes) pids;
    struct intern_table lane_ids;
    LIST(int64_t) lane_numbers; /* by the id of a pid and tid: the GPU's or stream's number, or -1 */
    int64_t late_lanes;
    int64_t lookalikes;       /* events that resemble GPU events */
    uint32_t first_lookalike; /* a name */
    struct open_spans open;
    struct launch_flows launches;

    struct json_buffer text, args; /* scratch */
};

enum trace_result { TRACE_ADDED, TRACE_EMPTY_OBJECT, TRACE_NO_EVENT };

/* Adds the event if one like it came before. */
bool trace_add_skim(struct trace *trace, const struct skim *skim);
/* The same for as many as it can, in order; returns how many. */
size_t trace_add_skims(struct trace *trace, const struct skim *skims, size_t count);
/* Any other way. With `is_mended`, no skim of this text has been tried yet. */
enum trace_result trace_add_text(struct trace *trace, struct json_text text, bool is_mended);
/* Ends the open spans, sets the pid, warns, and frees all but the sink. */
void trace_finish(struct trace *trace, struct import *import);

struct event;
/* Works out an event's row, and acts on metadata. False if the pattern is good for this event only. */
bool pattern_make(struct trace *trace, struct event *event, struct pattern *pattern);
