#include "probe/gpu/amd/call_table.h"

#define PLAIN(name, kind, traits) \
    { name, kind, 0, 0, 0, 0, traits }
#define LAUNCH(name, shared_at, traits) \
    { name, CALL_LAUNCH, shared_at, 0, 0, 0, traits }
#define COPY(name, count_at, direction_at, traits) \
    { name, CALL_MEMCPY, count_at, 0, direction_at, 1, traits }
#define SET(name, element_size) \
    { name, CALL_MEMSET, 16, 0, 0, element_size, 0 }
#define ALLOCATE(name, traits) \
    { name, CALL_MALLOC, 16, 0, 0, 1, traits }

/* The variants for the per-thread stream report under the plain names. Calls that take their extent in a
 * struct have no size here; the GPU work linked to them has. */
const struct hip_call_shape hip_call_shapes[] = {
    LAUNCH("hipLaunchKernel", 48, 0),
    LAUNCH("hipExtLaunchKernel", 48, 0),
    LAUNCH("hipLaunchCooperativeKernel", 48, 0),
    LAUNCH("hipModuleLaunchKernel", 32, 0),
    LAUNCH("hipModuleLaunchCooperativeKernel", 32, 0),
    LAUNCH("hipExtModuleLaunchKernel", 32, TRAIT_COUNTS_THREADS),
    LAUNCH("hipHccModuleLaunchKernel", 32, TRAIT_COUNTS_THREADS),
    PLAIN("hipLaunchByPtr", CALL_LAUNCH, 0),
    PLAIN("hipLaunchKernelExC", CALL_LAUNCH, 0),
    PLAIN("hipDrvLaunchKernelEx", CALL_LAUNCH, 0),
    PLAIN("hipGraphLaunch", CALL_GRAPH_LAUNCH, 0),

    COPY("hipMemcpy", 16, 24, 0),
    COPY("hipMemcpyAsync", 16, 24, 0),
    COPY("hipMemcpyWithStream", 16, 24, 0),
    COPY("hipMemcpyToSymbol", 16, 32, 0),
    COPY("hipMemcpyToSymbolAsync", 16, 32, 0),
    COPY("hipMemcpyFromSymbol", 16, 32, 0),
    COPY("hipMemcpyFromSymbolAsync", 16, 32, 0),
    COPY("hipMemcpyHtoD", 16, 0, TRAIT_TO_DEVICE),
    COPY("hipMemcpyHtoDAsync", 16, 0, TRAIT_TO_DEVICE),
    COPY("hipMemcpyDtoH", 16, 0, TRAIT_TO_HOST),
    COPY("hipMemcpyDtoHAsync", 16, 0, TRAIT_TO_HOST),
    COPY("hipMemcpyDtoD", 16, 0, 0),
    COPY("hipMemcpyDtoDAsync", 16, 0, 0),
    COPY("hipMemcpyPeer", 32, 0, 0),
    COPY("hipMemcpyPeerAsync", 32, 0, 0),
    {"hipMemcpy2D", CALL_MEMCPY, 32, 40, 48, 1, 0},
    {"hipMemcpy2DAsync", CALL_MEMCPY, 32, 40, 48, 1, 0},
    PLAIN("hipMemcpy3D", CALL_MEMCPY, 0),
    PLAIN("hipMemcpy3DAsync", CALL_MEMCPY, 0),
    PLAIN("hipMemcpyParam2D", CALL_MEMCPY, 0),
    PLAIN("hipMemcpyParam2DAsync", CALL_MEMCPY, 0),

    SET("hipMemset", 1),
    SET("hipMemsetAsync", 1),
    SET("hipMemsetD8", 1),
    SET("hipMemsetD8Async", 1),
    SET("hipMemsetD16", 2),
    SET("hipMemsetD16Async", 2),
    SET("hipMemsetD32", 4),
    SET("hipMemsetD32Async", 4),
    {"hipMemset2D", CALL_MEMSET, 24, 32, 0, 1, 0},
    {"hipMemset2DAsync", CALL_MEMSET, 24, 32, 0, 1, 0},

    PLAIN("hipDeviceSynchronize", CALL_SYNC, 0),
    PLAIN("hipStreamSynchronize", CALL_SYNC, 0),
    PLAIN("hipEventSynchronize", CALL_SYNC, 0),

    ALLOCATE("hipMalloc", 0),
    ALLOCATE("hipExtMallocWithFlags", 0),
    ALLOCATE("hipMallocAsync", 0),
    ALLOCATE("hipMallocFromPoolAsync", 0),
    ALLOCATE("hipMallocManaged", 0),
    ALLOCATE("hipMemCreate", 0),
    {"hipMallocPitch", CALL_MALLOC, 32, 40, 0, 1, 0},
    ALLOCATE("hipHostMalloc", TRAIT_PINS),
    ALLOCATE("hipHostAlloc", TRAIT_PINS),
    ALLOCATE("hipMallocHost", TRAIT_PINS),
    ALLOCATE("hipMemAllocHost", TRAIT_PINS),
    PLAIN("hipFree", CALL_FREE, 0),
    PLAIN("hipFreeAsync", CALL_FREE, 0),
    PLAIN("hipMemRelease", CALL_FREE, 0),
    PLAIN("hipHostFree", CALL_FREE, TRAIT_PINS),
    PLAIN("hipFreeHost", CALL_FREE, TRAIT_PINS),

    PLAIN("hipStreamWaitEvent", CALL_OTHER, 0),
    PLAIN("hipStreamBeginCapture", CALL_OTHER, TRAIT_BEGINS_CAPTURE),
    PLAIN("hipStreamBeginCaptureToGraph", CALL_OTHER, TRAIT_BEGINS_CAPTURE),
    PLAIN("hipStreamEndCapture", CALL_OTHER, TRAIT_ENDS_CAPTURE),
    PLAIN("hipGraphInstantiate", CALL_OTHER, 0),
    PLAIN("hipGraphInstantiateWithFlags", CALL_OTHER, 0),
    {0},
};
