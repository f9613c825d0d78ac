#include "probe/gpu/nvidia/call_table.h"

#define PLAIN(name, kind) \
    { name, kind, 0, 0, 0, 0 }
#define COPY(name, count) \
    { name, CALL_MEMCPY, count, 0, 1, 0 }
#define SET(name, element_size) \
    { name, CALL_MEMSET, 3, 0, element_size, 0 }
#define ALLOCATE(name) \
    { name, CALL_MALLOC, 2, 0, 1, 1 }
#define FREE(name) \
    { name, CALL_FREE, 0, 0, 0, 1 }

/* Calls that take their extent in a struct or a list have no size here; the GPU work linked to them has. */
static const struct call_shape shapes[] = {
    /* Only the driver's, which the runtime's launches all make: announcing both slows a job by 2 % more. */
    PLAIN("cuLaunchKernel", CALL_LAUNCH),
    PLAIN("cuLaunchKernelEx", CALL_LAUNCH),
    PLAIN("cuLaunchCooperativeKernel", CALL_LAUNCH),
    PLAIN("cudaGraphLaunch", CALL_GRAPH_LAUNCH),
    PLAIN("cuGraphLaunch", CALL_GRAPH_LAUNCH),

    COPY("cudaMemcpy", 3),
    COPY("cudaMemcpyAsync", 3),
    COPY("cudaMemcpyToSymbol", 3),
    COPY("cudaMemcpyToSymbolAsync", 3),
    COPY("cudaMemcpyFromSymbol", 3),
    COPY("cudaMemcpyFromSymbolAsync", 3),
    COPY("cudaMemcpyPeer", 5),
    COPY("cudaMemcpyPeerAsync", 5),
    {"cudaMemcpy2D", CALL_MEMCPY, 5, 6, 1, 0},
    {"cudaMemcpy2DAsync", CALL_MEMCPY, 5, 6, 1, 0},
    PLAIN("cudaMemcpy3D", CALL_MEMCPY),
    PLAIN("cudaMemcpy3DAsync", CALL_MEMCPY),
    PLAIN("cudaMemcpyBatchAsync", CALL_MEMCPY),
    COPY("cuMemcpy", 3),
    COPY("cuMemcpyAsync", 3),
    COPY("cuMemcpyHtoD_v2", 3),
    COPY("cuMemcpyHtoDAsync_v2", 3),
    COPY("cuMemcpyDtoH_v2", 3),
    COPY("cuMemcpyDtoHAsync_v2", 3),
    COPY("cuMemcpyDtoD_v2", 3),
    COPY("cuMemcpyDtoDAsync_v2", 3),
    COPY("cuMemcpyPeer", 5),
    COPY("cuMemcpyPeerAsync", 5),
    PLAIN("cuMemcpy2D_v2", CALL_MEMCPY),
    PLAIN("cuMemcpy2DUnaligned_v2", CALL_MEMCPY),
    PLAIN("cuMemcpy2DAsync_v2", CALL_MEMCPY),
    PLAIN("cuMemcpy3D_v2", CALL_MEMCPY),
    PLAIN("cuMemcpy3DAsync_v2", CALL_MEMCPY),
    PLAIN("cuMemcpyBatchAsync", CALL_MEMCPY),
    PLAIN("cuMemcpyBatchAsync_v2", CALL_MEMCPY),

    SET("cudaMemset", 1),
    SET("cudaMemsetAsync", 1),
    {"cudaMemset2D", CALL_MEMSET, 4, 5, 1, 0},
    {"cudaMemset2DAsync", CALL_MEMSET, 4, 5, 1, 0},
    SET("cuMemsetD8_v2", 1),
    SET("cuMemsetD8Async", 1),
    SET("cuMemsetD16_v2", 2),
    SET("cuMemsetD16Async", 2),
    SET("cuMemsetD32_v2", 4),
    SET("cuMemsetD32Async", 4),

    PLAIN("cudaDeviceSynchronize", CALL_SYNC),
    PLAIN("cudaStreamSynchronize", CALL_SYNC),
    PLAIN("cudaEventSynchronize", CALL_SYNC),
    PLAIN("cuCtxSynchronize", CALL_SYNC),
    PLAIN("cuCtxSynchronize_v2", CALL_SYNC),
    PLAIN("cuStreamSynchronize", CALL_SYNC),
    PLAIN("cuEventSynchronize", CALL_SYNC),

    ALLOCATE("cudaMalloc"),
    ALLOCATE("cudaMallocAsync"),
    ALLOCATE("cudaMallocFromPoolAsync"),
    ALLOCATE("cudaMallocManaged"),
    ALLOCATE("cudaMallocHost"),
    ALLOCATE("cudaHostAlloc"),
    {"cudaMallocPitch", CALL_MALLOC, 3, 4, 1, 1},
    ALLOCATE("cuMemAlloc_v2"),
    ALLOCATE("cuMemAllocAsync"),
    ALLOCATE("cuMemAllocFromPoolAsync"),
    ALLOCATE("cuMemAllocManaged"),
    ALLOCATE("cuMemAllocHost_v2"),
    ALLOCATE("cuMemHostAlloc"),
    ALLOCATE("cuMemCreate"),
    {"cuMemAllocPitch_v2", CALL_MALLOC, 3, 4, 1, 1},
    FREE("cudaFree"),
    FREE("cudaFreeAsync"),
    FREE("cudaFreeHost"),
    FREE("cuMemFree_v2"),
    FREE("cuMemFreeAsync"),
    FREE("cuMemFreeHost"),
    FREE("cuMemRelease"),

    PLAIN("cudaStreamWaitEvent", CALL_OTHER),
    PLAIN("cudaStreamBeginCapture", CALL_OTHER),
    PLAIN("cudaStreamEndCapture", CALL_OTHER),
    PLAIN("cudaGraphInstantiate", CALL_OTHER),
    PLAIN("cudaGraphInstantiateWithFlags", CALL_OTHER),
    PLAIN("cuStreamWaitEvent", CALL_OTHER),
};

/* The runtime's names end in the release that brought them, as in _v3020. The driver's _v2 is part of the
 * name, since its first versions take 32-bit sizes. */
static bool is_variant_suffix(const char *suffix) {
    if (strncmp(suffix, "_ptsz", 5) == 0 || strncmp(suffix, "_ptds", 5) == 0)
        suffix += 5;
    return !*suffix || (strncmp(suffix, "_v", 2) == 0 && strspn(suffix + 2, "0123456789") >= 4);
}

const struct call_shape *call_table_find(const char *cupti_name) {
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
        size_t length = strlen(shapes[i].name);
        if (strncmp(cupti_name, shapes[i].name, length) == 0 && is_variant_suffix(cupti_name + length))
            return &shapes[i];
    }
    return NULL;
}
