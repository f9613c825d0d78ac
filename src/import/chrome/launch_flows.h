#pragma once

/* Links GPU events to their launches by flows, in a trace that has no correlation ids. Until one shows that
 * it has them, calls and GPU events wait here for the flow points at their starts. */

#include "base/intern.h"
#include "base/memory.h"
#include "import/sink.h"

struct lane {
    uint32_t pid, tid; /* names */
};

struct waiting_row {
    struct lane lane;
    bool is_call;
    union {
        struct gpu_event_row gpu;
        struct api_call_row call;
    };
};

struct launch_flows {
    bool are_needless;
    LIST(struct waiting_row) rows;
    struct intern_table points; /* by lane and time */
    LIST(int64_t) ids;          /* by point */
};

void launch_flows_add_row(struct launch_flows *flows, struct sink *sink, const struct waiting_row *row);
void launch_flows_add_point(struct launch_flows *flows, struct lane lane, int64_t time_ns, int64_t id);
/* Stores the rows that wait, and frees all. */
void launch_flows_flush(struct launch_flows *flows, struct sink *sink);
