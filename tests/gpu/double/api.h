#pragma once

/* The part of CUDA that the job uses. Each thread has a stream of its own. */

#include "card.h"

#include <dlfcn.h>

enum { ERROR_OUT_OF_MEMORY = 2, ERROR_NOT_INITIALISED = 3 };
enum { HOST_TO_DEVICE = 1, DEVICE_TO_HOST = 2 };

/* The calls that have callbacks. As in CUPTI, each domain counts its ids from 1. */
/* clang-format off */
#define RUNTIME_CALLS(X) \
    X(cudaLaunchKernel) X(cudaGraphLaunch) X(cudaMalloc) X(cudaFree) X(cudaMemcpy) X(cudaMemcpyPeer) \
    X(cudaMemset) X(cudaStreamSynchronize) X(cudaStreamBeginCapture) X(cudaStreamEndCapture)
#define DRIVER_CALLS(X) \
    X(cuStreamSynchronize) X(cuLaunchKernel) X(cuGraphLaunch) X(cuMemAlloc_v2) X(cuMemFree_v2) \
    X(cuMemcpyHtoD_v2) X(cuMemcpyDtoH_v2) X(cuMemcpyPeer) X(cuMemsetD8_v2) X(cuModuleLoadData)
/* clang-format on */
#define CALL_ID(name) ID_##name,
enum { NO_RUNTIME_CALL, RUNTIME_CALLS(CALL_ID) RUNTIME_CALL_COUNT };
enum { NO_DRIVER_CALL, DRIVER_CALLS(CALL_ID) DRIVER_CALL_COUNT };

struct graph;

int cudaLaunchKernel(const struct kernel *kernel, struct dimensions grid, struct dimensions block,
                     void **arguments, size_t shared_bytes, uintptr_t stream);
int cudaGraphLaunch(const struct graph *graph);
int cudaMalloc(void **address_ret, size_t bytes);
int cudaFree(void *address);
int cudaMemcpy(void *to, const void *from, size_t bytes, int direction);
int cudaMemcpyPeer(void *to, int to_device, const void *from, int from_device, size_t bytes);
int cudaMemset(void *address, int value, size_t bytes);
int cudaStreamSynchronize(void);
int cudaStreamBeginCapture(void);
int cudaStreamEndCapture(struct graph **graph_ret);

int cuInit(void);
int cuCtxSetCurrent(void *context);
int cuCtxGetDevice(int *device_ret);
int cuModuleLoadData(void);
int cuLaunchKernel(const struct kernel *kernel, uint32_t grid_x, uint32_t grid_y, uint32_t grid_z,
                   uint32_t block_x, uint32_t block_y, uint32_t block_z, uint32_t shared_bytes,
                   uintptr_t stream, void **arguments);
int cuGraphLaunch(const struct graph *graph);
int cuGraphExecDestroy(struct graph *graph);
int cuMemAlloc_v2(void **address_ret, size_t bytes);
int cuMemFree_v2(void *address);
int cuMemcpyHtoD_v2(void *to, const void *from, size_t bytes);
int cuMemcpyDtoH_v2(void *to, const void *from, size_t bytes);
int cuMemcpyPeer(void *to, void *to_context, const void *from, void *from_context, size_t bytes);
int cuMemsetD8_v2(void *address, int value, size_t bytes);
int cuStreamSynchronize(void);
int cuStreamBeginCapture_v2(void);
int cuStreamEndCapture(struct graph **graph_ret);

/* The driver's private doors, for the runtime and CUPTI. */
struct card *double_card(void);
void double_replay(const char *name, uint32_t device, uint32_t stream, int64_t start_ns, int64_t end_ns);
void double_begin_call(struct call *call);
void double_end_call(struct call *call);

/* Like the real runtime, callers load the driver at first use and keep its addresses out of any GOT. */
#define DRIVER(name)                                                \
    __extension__({                                                 \
        static void *_Atomic found;                                 \
        if (!found)                                                 \
            found = dlsym(dlopen("libcuda.so.1", RTLD_NOW), #name); \
        (__typeof__(name) *)found;                                  \
    })
#define CARD (DRIVER(double_card)())

#define WORD(value) ((uint64_t)(uintptr_t)(value))
