#pragma once

/* What the probe sends. Times are the job's CLOCK_MONOTONIC; a name is an offset into session.names. */

#include "wire/ring.h"

enum gpu_record_kind { GPU_RECORD_KERNEL, GPU_RECORD_MEMCPY, GPU_RECORD_MEMSET, GPU_RECORD_KIND_COUNT };

struct gpu_record {
    ring_stamp stamp;
    int64_t start_ns, end_ns;
    uint64_t bytes;
    uint64_t graph_node_id;
    uint32_t correlation_id, graph_id;
    uint32_t name;
    uint32_t device, stream;
    uint32_t grid[3], block[3];
    uint32_t static_shared_bytes, dynamic_shared_bytes;
    uint16_t registers;
    uint16_t kind;
};

enum call_record_kind {
    CALL_LAUNCH,
    CALL_GRAPH_LAUNCH,
    CALL_MEMCPY,
    CALL_MEMSET,
    CALL_SYNC,
    CALL_MALLOC,
    CALL_FREE,
    CALL_OTHER,
    CALL_KIND_COUNT,
};

struct call_record {
    ring_stamp stamp;
    int64_t start_ns, end_ns;
    uint64_t bytes, address;
    uint32_t correlation_id;
    uint32_t name;
    int32_t inner_tid; /* in the job's own pid namespace */
    int32_t result;
    uint16_t kind;
    uint16_t is_in_ticks; /* its times are */
};
