#pragma once

#include "store/schema.h"

enum collective_operation {
    COLLECTIVE_UNKNOWN,
    COLLECTIVE_ALL_REDUCE,
    COLLECTIVE_ALL_GATHER,
    COLLECTIVE_REDUCE_SCATTER,
    COLLECTIVE_ALL_TO_ALL,
    COLLECTIVE_BARRIER,
    COLLECTIVE_BROADCAST,
    COLLECTIVE_REDUCE,
    COLLECTIVE_GATHER,
    COLLECTIVE_SCATTER,
    COLLECTIVE_SEND,
    COLLECTIVE_RECV,
    COLLECTIVE_SEND_RECV, /* NCCL's one kernel for any batch of sends and receives, an all-to-all too */
};

extern const struct labels collective_operation_labels;

/* One per collective that the process took part in. What is not known is 0, as in collective_spec_row. */
struct collective_event_row {
    int64_t start_ns, end_ns;
    int64_t in_bytes, out_bytes;
    int64_t sequence;
    int64_t exposed_ns; /* with no compute beside it, and no collective that began earlier */
    uint32_t operation; /* enum collective_operation */
    uint32_t name, data_type, group, group_ranks; /* names */
    uint32_t group_size;
    uint32_t device, stream;
    uint32_t stack_id; /* where its kernel was launched; on the host, where it was waited for */
    bool on_host;      /* it is a span, as gloo's are, and has no device or stream */
};

#define COLLECTIVE_EVENT_COLUMNS                                                                           \
    COLUMN(start_ns), COLUMN(end_ns), LABELLED(operation, collective_operation_labels),                    \
        NAMED("name_id", name), COLUMN(on_host), COLUMN(device), COLUMN(stream), COLUMN(in_bytes),         \
        COLUMN(out_bytes), NAMED("data_type_id", data_type), NAMED("group_id", group), COLUMN(group_size), \
        NAMED("group_ranks_id", group_ranks), COLUMN(sequence), COLUMN(exposed_ns), COLUMN(stack_id)
