#pragma once

/* What the probe needs of cuda.h and cupti*.h, so that it builds without CUDA. Each record is the prefix
 * that CUDA 12.0 to 13.2 share. tests/unit/capture holds these against NVIDIA's real headers. */

#include <stddef.h>
#include <stdint.h>

enum {
    NV_SUCCESS = 0,
    NV_NOT_READY = 600,
    NV_EVENT_NO_TIMING = 2,
    NV_CAPTURE_MODE_RELAXED = 2,
    NV_STREAM_LEGACY = 1,
    NV_DEVICE_SM_COUNT = 16,

    NV_CUPTI_ANOTHER_SUBSCRIBER = 39,

    NV_ACTIVITY_MEMCPY = 1,
    NV_ACTIVITY_MEMSET = 2,
    NV_ACTIVITY_CONCURRENT_KERNEL = 10,
    NV_ACTIVITY_PEER_MEMCPY = 22,
    NV_FLUSH_FINISHED = 0,
    NV_FLUSH_FORCED = 1,

    NV_DOMAIN_DRIVER = 1,
    NV_DOMAIN_RUNTIME = 2,
    NV_SITE_ENTER = 0,
};

struct nv_kernel_activity {
    uint32_t kind;
    uint8_t cache_config, shared_memory_config;
    uint16_t registers;
    uint32_t global_cache_requested, global_cache_executed;
    uint64_t start, end, completed;
    uint32_t device, context, stream;
    uint32_t grid[3], block[3];
    uint32_t static_shared_bytes, dynamic_shared_bytes;
    uint32_t local_bytes_per_thread, local_bytes;
    uint32_t correlation_id;
    int64_t grid_id;
    const char *name;
    uint8_t unused[32];
    uint64_t graph_node_id;
    uint32_t shared_limit_config;
    uint32_t graph_id;
};

struct nv_memcpy_activity {
    uint32_t kind;
    uint8_t direction, source_kind, destination_kind, flags;
    uint64_t bytes, start, end;
    uint32_t device, context, stream, correlation_id;
    uint8_t unused[16];
    uint64_t graph_node_id;
    uint32_t graph_id;
};

struct nv_peer_memcpy_activity {
    uint32_t kind;
    uint8_t direction, source_kind, destination_kind, flags;
    uint64_t bytes, start, end;
    uint32_t device, context, stream;
    uint32_t source_device, source_context, destination_device, destination_context;
    uint32_t correlation_id;
    void *reserved;
    uint64_t graph_node_id;
    uint32_t graph_id;
};

struct nv_memset_activity {
    uint32_t kind, value;
    uint64_t bytes, start, end;
    uint32_t device, context, stream, correlation_id;
    uint16_t flags, memory_kind;
    void *reserved;
    uint64_t graph_node_id;
    uint32_t graph_id;
};

struct nv_callback_data {
    uint32_t site;
    const char *function_name;
    const uint64_t *parameters; /* a struct of the call's arguments */
    const int32_t *result;
    const char *symbol_name;
    void *context;
    uint32_t context_id;
    uint64_t *scratch;
    uint32_t correlation_id;
};

typedef void nv_callback(void *user, uint32_t domain, uint32_t id, const struct nv_callback_data *data);
typedef void nv_buffer_requested(uint8_t **buffer_ret, size_t *size_ret, size_t *max_records_ret);
typedef void nv_buffer_completed(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t used);
