#pragma once

/* All the events of one process, in the order of time. */

#include "export/arguments.h"
#include "store/cpu/rows.h"
#include "store/io/rows.h"
#include "store/rows.h"

/* The one clock of an export. A lone process keeps its own times, unless they begin before 0. */
struct export_clock {
    int64_t base_ns; /* added to the times of the export, it gives Unix time where that is known */
};

struct export_clock export_clock_find(const struct export_job *job);

/* What need not nest with a thread's own ranges, and so lies beside them. */
enum aside { ASIDE_NONE, ASIDE_STEPS, ASIDE_SYSCALLS, ASIDE_WAITS, ASIDE_CONNECTIONS };

const char *aside_title(enum aside aside);

struct event {
    enum table_id table;
    int64_t start_ns, end_ns; /* on the export's clock. A sample ends at its instant. */
    uint32_t name, category, args;
    uint32_t tid; /* on a GPU, the stream */
    uint32_t device;
    bool on_gpu;
    enum aside aside;
    uint64_t correlation_id, external_id;
    size_t arrival;
    union {
        struct gpu_event_row gpu;
        struct api_call_row call;
        struct span_row span;
        struct counter_row counter;
        struct flow_row flow;
        struct python_sample_row sample;
        struct syscall_row syscall;
        struct cpu_wait_row wait;
        struct connection_sample_row connection;
    };
};

#define TIMELINE_TABLES 9

struct timeline {
    const struct process_info *process;
    struct names names;
    struct stack_tree stacks;
    struct arguments arguments;
    bool outer_first; /* of spans that start together; else they come as stored. Set it once open. */

    int64_t shift_ns;
    struct tally threads;
    struct cursor *cursors[TIMELINE_TABLES];
    const void *heads[TIMELINE_TABLES];
    LIST(struct event) batch;
    size_t at;
};

/* It needs closing even if it fails. */
int timeline_open(struct timeline *timeline, const struct export_job *job, struct export_clock clock,
                  size_t process, argument_encoder *encode, void *context, struct error *err);
/* The event holds until the next call. NULL is the end, or a failure that timeline_close reports. */
const struct event *timeline_next(struct timeline *timeline);
int timeline_close(struct timeline *timeline, struct error *err);

/* "" for none. */
static inline const char *timeline_text(const struct timeline *timeline, uint32_t name) {
    return name ? names_text(&timeline->names, name) : "";
}

const char *timeline_event_name(const struct timeline *timeline, const struct event *event);
/* The caller frees. */
char *timeline_thread_label(struct timeline *timeline, uint32_t tid);
