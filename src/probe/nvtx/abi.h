#pragma once

/* What the probe needs of NVTX. tests/unit/capture holds it against NVIDIA's real headers. */

#include <stdint.h>

enum {
    NV_TX_VERSION = 3,
    NV_TX_STATE_FRESH = 0,
    NV_TX_STATE_COMPLETE = 2,
    NV_TX_NO_TRACKING = -2,
    NV_TX_MESSAGE_ASCII = 1,
    NV_TX_MESSAGE_WIDE = 2,
    NV_TX_MESSAGE_REGISTERED = 3,
    NV_TX_MODULE_CORE = 1,
    NV_TX_MODULE_CORE2 = 5,
    NV_TX_MODULE_COUNT = 6,
    NV_TX_SLOT_COUNT = 64,
    NV_TX_INDEX_SIZE = 76,
};

struct nv_tx_attributes {
    uint16_t version, size;
    uint32_t category;
    int32_t colour_type;
    uint32_t colour;
    int32_t payload_type, reserved;
    uint64_t payload;
    int32_t message_type;
    const void *message;
};

/* nvtxGlobals_v3, of which each program and library that was built with the headers has its own. A call goes
 * through its slot unless that is null. The first call of all looks for a tool, and nulls every slot that no
 * tool takes. */
struct nv_tx_globals {
    _Atomic uint32_t state;
    uint64_t callbacks_size;
    void *get_module;
    uint64_t version_size;
    uint32_t version, reserved;
    void *set_version;
    void *slots[NV_TX_SLOT_COUNT];
    /* For each module in turn: a null, the address of each of its slots, and a null. */
    void **index[NV_TX_INDEX_SIZE];
};
