#pragma once

/* The part of the session that is the source `nvtx`'s. The probe sends each call as it is made, and the
 * recorder pairs them. Names are offsets into session.names. */

#include "wire/ring.h"

#define NVTX_MAX_TABLES 256
#define ROCTX_TABLE NVTX_MAX_TABLES /* stands for ROCTX, which has no table */
#define NVTX_MAX_SITES 4096

enum nvtx_action {
    NVTX_MARK,
    NVTX_START,
    NVTX_END,
    NVTX_PUSH,
    NVTX_POP,
    NVTX_NAME_CATEGORY,
    NVTX_HOOKED, /* from the probe: calls through the table are seen from now on */
    NVTX_RECORDED_ACTIONS,
};

/* As NVTX numbers them. */
enum nvtx_payload_type {
    NV_TX_PAYLOAD_UINT64 = 1,
    NV_TX_PAYLOAD_INT64 = 2,
    NV_TX_PAYLOAD_DOUBLE = 3,
    NV_TX_PAYLOAD_UINT32 = 4,
    NV_TX_PAYLOAD_INT32 = 5,
    NV_TX_PAYLOAD_FLOAT = 6,
};

struct nvtx_record {
    ring_stamp stamp;
    int64_t time_ns;
    /* Of a start or an end, the range's id. Of a push or a pop, its number among those of its thread, by
     * which a lost one shows. */
    uint64_t number;
    uint64_t payload;
    uint32_t name, domain; /* 0 if unknown */
    uint32_t category;
    int32_t inner_tid;
    uint16_t table;
    uint16_t site; /* counted from 1; given where the name or the domain is unknown */
    uint8_t action, payload_type;
    uint8_t takes_domain; /* else it is in the default domain for certain */
};

/* A place in the job's code that calls NVTX. The probe's thread names it, a tick after it was first seen. */
struct nvtx_site {
    _Atomic uint64_t address;
    uint32_t library, function, offset;
    _Atomic uint32_t is_named;
};

struct nvtx_shared {
    struct ring_counters counters;
    struct nvtx_record records[1 << 16];
    _Atomic int64_t let_go_ns; /* when another tool took over; else 0 */
    _Atomic uint32_t site_count;
    struct nvtx_site sites[NVTX_MAX_SITES];
};
