#pragma once

/* The rows of a profile's tables. Times are nanoseconds on the host's CLOCK_MONOTONIC. A name is an id
 * from spool_intern, which is unique within one process. Id 0 always stands for none. */

#include <stdbool.h>
#include <stdint.h>

/* A driver gives the time 0 to work whose time it lost. A row with such times is dropped and counted. */
static inline bool row_times_are_valid(int64_t start_ns, int64_t end_ns) {
    return start_ns > 0 && end_ns >= start_ns;
}

enum gpu_event_kind { GPU_EVENT_KERNEL, GPU_EVENT_MEMCPY, GPU_EVENT_MEMSET };

struct gpu_event_row {
    int64_t start_ns, end_ns;
    uint64_t correlation_id; /* shared with the call that caused it; a graph launch causes many */
    uint64_t bytes;          /* of a copy or memset */
    uint64_t graph_node_id;
    uint32_t graph_id;
    uint32_t name;
    uint32_t device; /* device_info.id */
    uint32_t stream;
    uint32_t grid[3], block[3];
    uint32_t static_shared_bytes, dynamic_shared_bytes;
    uint32_t registers; /* per thread */
    uint32_t kind;      /* enum gpu_event_kind */
};

enum api_call_kind {
    API_CALL_LAUNCH,
    API_CALL_GRAPH_LAUNCH,
    API_CALL_MEMCPY,
    API_CALL_MEMSET,
    API_CALL_SYNC,
    API_CALL_MALLOC,
    API_CALL_FREE,
    API_CALL_OTHER,
};

/* A call from the host into the GPU's runtime or driver. */
struct api_call_row {
    int64_t start_ns, end_ns;
    uint64_t correlation_id;
    uint64_t bytes;   /* allocated, copied or set; 0 where the call has no size */
    uint64_t address; /* allocated or freed; else 0 */
    uint32_t name;
    uint32_t tid;
    int32_t result; /* the vendor's code; 0 is success */
    uint32_t kind;  /* enum api_call_kind */
};

/* A node of the tree of all Python stacks: one frame, on top of the stack `parent_id`. */
struct python_stack_row {
    uint32_t id, parent_id;
    uint32_t function, file; /* names */
    int32_t first_line, line;
};

struct python_sample_row {
    int64_t time_ns;
    int64_t weight_ns; /* the wall time that this sample stands for */
    uint32_t tid;
    uint32_t stack_id;
    uint32_t holds_gil, on_cpu;
};

struct thread_row {
    uint32_t tid;
    uint32_t name;
};
