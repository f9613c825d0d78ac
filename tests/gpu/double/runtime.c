/* The double of libcudart. Its callbacks fire outside the driver, around a driver call that has its own. */

#include "api.h"

static void end_call(struct call *call) {
    DRIVER(double_end_call)(call);
}

#define ENTER(name, ...)                                    \
    const uint64_t words[] = {0, __VA_ARGS__};              \
    __attribute__((cleanup(end_call))) struct call call = { \
        NV_DOMAIN_RUNTIME, ID_##name, words + 1, 0, 0, 0};  \
    DRIVER(double_begin_call)(&call)

int cudaLaunchKernel(const struct kernel *kernel, struct dimensions grid, struct dimensions block,
                     void **arguments, size_t shared_bytes, uintptr_t stream) {
    ENTER(cudaLaunchKernel);
    int device;
    DRIVER(cuCtxGetDevice)(&device);
    return call.result = DRIVER(cuLaunchKernel)(kernel, grid.x, grid.y, grid.z, block.x, block.y, block.z,
                                                shared_bytes, stream, arguments);
}

int cudaGraphLaunch(const struct graph *graph) {
    ENTER(cudaGraphLaunch);
    return call.result = DRIVER(cuGraphLaunch)(graph);
}

int cudaMalloc(void **address_ret, size_t bytes) {
    ENTER(cudaMalloc, WORD(address_ret), bytes);
    return call.result = DRIVER(cuMemAlloc_v2)(address_ret, bytes);
}

int cudaFree(void *address) {
    ENTER(cudaFree, WORD(address));
    return call.result = DRIVER(cuMemFree_v2)(address);
}

int cudaMemcpy(void *to, const void *from, size_t bytes, int direction) {
    ENTER(cudaMemcpy, WORD(to), WORD(from), bytes, direction);
    return call.result = direction == HOST_TO_DEVICE ? DRIVER(cuMemcpyHtoD_v2)(to, from, bytes)
                                                     : DRIVER(cuMemcpyDtoH_v2)(to, from, bytes);
}

int cudaMemcpyPeer(void *to, int to_device, const void *from, int from_device, size_t bytes) {
    ENTER(cudaMemcpyPeer, WORD(to), to_device, WORD(from), from_device, bytes);
    return call.result = DRIVER(cuMemcpyPeer)(to, NULL, from, NULL, bytes);
}

int cudaMemset(void *address, int value, size_t bytes) {
    ENTER(cudaMemset, WORD(address), value, bytes);
    return call.result = DRIVER(cuMemsetD8_v2)(address, value, bytes);
}

int cudaStreamSynchronize(void) {
    ENTER(cudaStreamSynchronize);
    return call.result = DRIVER(cuStreamSynchronize)();
}

int cudaStreamBeginCapture(void) {
    ENTER(cudaStreamBeginCapture);
    return call.result = DRIVER(cuStreamBeginCapture_v2)();
}

int cudaStreamEndCapture(struct graph **graph_ret) {
    ENTER(cudaStreamEndCapture);
    return call.result = DRIVER(cuStreamEndCapture)(graph_ret);
}
